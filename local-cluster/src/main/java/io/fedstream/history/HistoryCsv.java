package io.fedstream.history;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Site;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVPrinter;
import org.apache.commons.csv.QuoteMode;
import org.jspecify.annotations.Nullable;

/** A history as CSV, for a spreadsheet or a data frame. What was not sent is an empty cell. */
public final class HistoryCsv {
  /** All text is quoted, so that a reader that splits at semicolons finds no cell within it. */
  private static final CSVFormat FORMAT =
      CSVFormat.RFC4180.builder().setQuoteMode(QuoteMode.NON_NUMERIC).build();

  /** What a spreadsheet would run as a formula, also once it has trimmed the cell. */
  private static final Pattern FORMULA = Pattern.compile("[\\t\\r\\n]|\\s*[-=+@]");

  private static final int MAX_SERIES = 5_000;

  private final UnaryOperator<String> shown;
  private final Consumer<String> notes;

  /** {@code shown} gives the form in which a site's id or a metric's name is written. */
  public HistoryCsv(UnaryOperator<String> shown, Consumer<String> notes) {
    this.shown = shown;
    this.notes = notes;
  }

  /** A row for each round. */
  public void writeRounds(List<HistoryEntry> rounds, OutputStream out) throws IOException {
    SeriesCounts counts = new SeriesCounts();
    rounds.forEach(round -> counts.add(Series.of(round.metrics(), round.scores(), '.').keySet()));
    List<String> series = counts.commonest(MAX_SERIES, notes);
    CSVPrinter csv =
        begin(
            out,
            series,
            "round",
            "code",
            "members",
            "scorers",
            "best",
            "trains",
            "closedAt",
            "epsilon");
    for (HistoryEntry round : rounds) {
      print(
          csv,
          round.round(),
          round.code().name(),
          round.members(),
          round.scorers(),
          round.best(),
          round.trains(),
          round.closedAt(),
          round.epsilon());
      endRow(csv, series, Series.of(round.metrics(), round.scores(), '.'));
    }
    csv.flush();
  }

  /** A row for each site of each round. */
  public void writeSites(List<HistoryEntry> rounds, OutputStream out) throws IOException {
    SeriesCounts counts = new SeriesCounts();
    for (HistoryEntry round : rounds) {
      for (Site site : Series.sitesOf(round).values()) {
        counts.add(Series.of(site.metrics(), site.scores(), '.').keySet());
      }
    }
    List<String> series = counts.commonest(MAX_SERIES, notes);
    CSVPrinter csv = begin(out, series, "round", "site", "best", "weight", "norm", "scoreWeight");
    for (HistoryEntry round : rounds) {
      for (var named : Series.sitesOf(round).entrySet()) {
        Site site = named.getValue();
        print(
            csv,
            round.round(),
            asText(shown.apply(named.getKey())),
            round.best(),
            site.weight(),
            site.norm(),
            site.scoreWeight());
        endRow(csv, series, Series.of(site.metrics(), site.scores(), '.'));
      }
    }
    csv.flush();
  }

  private CSVPrinter begin(OutputStream out, List<String> series, String... fixed)
      throws IOException {
    CSVPrinter csv = FORMAT.print(new BufferedWriter(new OutputStreamWriter(out, UTF_8)));
    print(csv, (Object[]) fixed);
    csv.printRecord(series.stream().map(shown).toList());
    return csv;
  }

  private static void endRow(CSVPrinter csv, List<String> series, Map<String, Double> values)
      throws IOException {
    for (String name : series) {
      csv.print(values.get(name));
    }
    csv.println();
  }

  private static void print(CSVPrinter csv, @Nullable Object... cells) throws IOException {
    for (Object cell : cells) {
      csv.print(cell);
    }
  }

  /** Quotes alone do not stop a spreadsheet. An apostrophe in front does. */
  private static String asText(String name) {
    return FORMULA.matcher(name).lookingAt() ? "'" + name : name;
  }
}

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
import java.util.Set;
import java.util.TreeSet;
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

  private HistoryCsv() {}

  /** A row for each round. */
  public static void writeRounds(List<HistoryEntry> rounds, OutputStream out) throws IOException {
    Set<String> series = new TreeSet<>(Series.ORDER);
    rounds.forEach(
        round -> series.addAll(Series.of(round.metrics(), round.scores(), '.').keySet()));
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
  public static void writeSites(List<HistoryEntry> rounds, OutputStream out) throws IOException {
    Set<String> series = new TreeSet<>(Series.ORDER);
    for (HistoryEntry round : rounds) {
      for (Site site : Series.sitesOf(round).values()) {
        series.addAll(Series.of(site.metrics(), site.scores(), '.').keySet());
      }
    }
    CSVPrinter csv = begin(out, series, "round", "site", "best", "weight", "norm", "scoreWeight");
    for (HistoryEntry round : rounds) {
      for (var named : Series.sitesOf(round).entrySet()) {
        Site site = named.getValue();
        print(
            csv,
            round.round(),
            asText(named.getKey()),
            round.best(),
            site.weight(),
            site.norm(),
            site.scoreWeight());
        endRow(csv, series, Series.of(site.metrics(), site.scores(), '.'));
      }
    }
    csv.flush();
  }

  private static CSVPrinter begin(OutputStream out, Set<String> series, String... fixed)
      throws IOException {
    CSVPrinter csv = FORMAT.print(new BufferedWriter(new OutputStreamWriter(out, UTF_8)));
    print(csv, (Object[]) fixed);
    csv.printRecord(series);
    return csv;
  }

  private static void endRow(CSVPrinter csv, Set<String> series, Map<String, Double> values)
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

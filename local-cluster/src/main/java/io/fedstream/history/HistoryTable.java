package io.fedstream.history;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.Text;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Site;
import io.fedstream.proto.Code;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A history for people to read: a line for each round, with its sites below it. */
public final class HistoryTable {
  private static final int MAX_SERIES = 50;
  private static final int DECIMALS = 4;
  private static final double SCALE = Math.pow(10, DECIMALS);

  /** Outside these a number has an exponent. */
  private static final double SMALLEST_PLAIN = 0.001;

  private static final double LARGEST_PLAIN = 1e9;
  private static final String GAP = "  ";

  private static final String ROUND = "round";
  private static final String SITE = "site";
  private static final String MEMBERS = "members";
  private static final String WEIGHT = "weight";
  private static final String NORM = "norm";
  private static final String EPSILON = "epsilon";

  /** A cell is text, or a Double. */
  private record Line(Map<String, Object> cells, String remark) {}

  private final List<Line> lines = new ArrayList<>();
  private final SeriesCounts counts = new SeriesCounts();

  public void add(HistoryEntry round) {
    Map<String, Object> cells = cells(round.metrics(), round.scores());
    cells.put(ROUND, Long.toString(round.round()));
    cells.put(MEMBERS, Long.toString(round.members()));
    put(cells, EPSILON, round.epsilon());
    lines.add(new Line(cells, remark(round)));
    Series.sitesOf(round).forEach(this::add);
  }

  /** Leaves out the columns that no line has, and writes nothing if there is no line. */
  public void write(OutputStream out, Consumer<String> notes) throws IOException {
    List<String> series = counts.commonest(MAX_SERIES, notes);
    List<Column> columns =
        Stream.of(List.of(ROUND, SITE, MEMBERS, WEIGHT, NORM), series, List.of(EPSILON))
            .flatMap(Collection::stream)
            .filter(name -> lines.stream().anyMatch(line -> line.cells().containsKey(name)))
            .map(this::column)
            .toList();
    Writer writer = new BufferedWriter(new OutputStreamWriter(out, UTF_8));
    for (int row = 0; row <= lines.size() && !lines.isEmpty(); row++) {
      StringBuilder text = new StringBuilder();
      for (Column column : columns) {
        text.append(column.padded(row)).append(GAP);
      }
      text.append(row == 0 ? "" : lines.get(row - 1).remark());
      writer.append(text.toString().stripTrailing()).append('\n');
    }
    writer.flush();
  }

  private void add(String client, Site site) {
    Map<String, Object> cells = cells(site.metrics(), site.scores());
    cells.put(SITE, Text.printable(client));
    put(cells, WEIGHT, site.weight());
    put(cells, NORM, site.norm());
    lines.add(new Line(cells, ""));
  }

  private Map<String, Object> cells(Map<String, Object> metrics, Map<String, Object> scores) {
    Map<String, Object> cells = new LinkedHashMap<>(Series.of(metrics, scores, '.'));
    counts.add(cells.keySet());
    return cells;
  }

  private static void put(Map<String, Object> cells, String column, @Nullable Double number) {
    if (number != null) {
      cells.put(column, number);
    }
  }

  private static String remark(HistoryEntry round) {
    if (round.code() != Code.OK) {
      String why = Objects.requireNonNullElse(round.message(), "");
      return "aborted with " + round.code() + (why.isEmpty() ? "" : ": " + Text.printable(why));
    }
    if (!round.trains()) {
      return "took only scores";
    }
    return round.best() ? "<- best" : "";
  }

  private Column column(String name) {
    boolean isWhole =
        lines.stream()
            .noneMatch(line -> line.cells().get(name) instanceof Double number && number % 1 != 0);
    List<String> texts = new ArrayList<>(List.of(Text.printable(name)));
    for (Line line : lines) {
      Object cell = line.cells().getOrDefault(name, "");
      texts.add(cell instanceof Double number ? format(number, isWhole) : cell.toString());
    }
    return new Column(
        texts, texts.stream().mapToInt(String::length).max().orElse(0), name.equals(SITE));
  }

  private static String format(double number, boolean isWhole) {
    double size = Math.abs(number);
    if (number != 0 && !(size >= SMALLEST_PLAIN && size < LARGEST_PLAIN)) {
      return String.format(Locale.ROOT, "%.2e", number);
    }
    return isWhole
        ? Long.toString((long) number)
        : BigDecimal.valueOf(Math.round(number * SCALE), DECIMALS).toPlainString();
  }

  /** Row 0 is the heading. */
  private record Column(List<String> texts, int width, boolean isFlushLeft) {
    String padded(int row) {
      String text = texts.get(row);
      String padding = " ".repeat(width - text.length());
      return isFlushLeft ? text + padding : padding + text;
    }
  }
}

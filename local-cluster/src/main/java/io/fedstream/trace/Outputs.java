package io.fedstream.trace;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.output.Destination;
import io.fedstream.output.TfRecords;
import io.fedstream.tensor.Spool;
import io.fedstream.trace.proto.Outcome;
import java.io.IOException;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The files that a trace writes. They list the same results in the same order. */
final class Outputs implements AutoCloseable {
  @FunctionalInterface
  private interface Form {
    void write(String module, Outcome.Entry entry, OutputStream out) throws IOException;
  }

  private final Map<Destination, Form> files = new LinkedHashMap<>();
  private final Spool spool = Spool.inFile();
  private final Map<String, Spool.Block> outcomesByModule = new TreeMap<>();
  private long entries;

  Outputs(TraceOptions options) {
    add(
        options.records,
        (module, entry, out) -> TfRecords.write(entry.getExample().toByteArray(), out));
    add(options.performance, (module, entry, out) -> out.write(row(module, entry).getBytes(UTF_8)));
    add(options.keys, (module, entry, out) -> out.write((entry.getKey() + "\n").getBytes(UTF_8)));
  }

  /** Keeps the outcome on disk, since the files are in the order of the modules' names. */
  void add(String module, Outcome outcome) {
    outcomesByModule.put(module, spool.add(outcome.toByteArray()));
    entries += outcome.getEntriesCount();
  }

  int modules() {
    return outcomesByModule.size();
  }

  long entries() {
    return entries;
  }

  @Override
  public void close() {
    spool.close();
  }

  /** No file is replaced until all are written. */
  void publish() throws IOException {
    try {
      for (Map.Entry<Destination, Form> file : files.entrySet()) {
        try (OutputStream out = file.getKey().draft()) {
          for (var module : outcomesByModule.entrySet()) {
            for (var entry : Outcome.parseFrom(module.getValue().read()).getEntriesList()) {
              file.getValue().write(module.getKey(), entry, out);
            }
          }
        }
      }
      for (Destination file : files.keySet()) {
        file.publish();
      }
    } finally {
      for (Destination file : files.keySet()) {
        file.discardDraft();
      }
    }
  }

  private void add(@Nullable Path path, Form form) {
    if (path == null) {
      return;
    }
    Destination file = new Destination(path);
    if (files.keySet().stream().anyMatch(other -> other.path().equals(file.path()))) {
      throw FedstreamException.invalid(Text.quote(path.toString()) + " is named for two outputs");
    }
    files.put(file, form);
  }

  private static String row(String module, Outcome.Entry entry) {
    return String.join(
            ",",
            cell(module),
            cell(entry.getKey()),
            number(entry.getDefaultReward()),
            number(entry.getMovingAverageReward()))
        + "\n";
  }

  // Upstream never quotes, so this does only where its row could not be read back.
  private static String cell(String text) {
    boolean plain = text.chars().noneMatch(c -> c == ',' || c == '"' || c == '\n' || c == '\r');
    return plain ? text : '"' + text.replace("\"", "\"\"") + '"';
  }

  private static String number(double value) {
    return Double.isFinite(value)
        ? BigDecimal.valueOf(value).stripTrailingZeros().toPlainString()
        : Double.toString(value);
  }
}

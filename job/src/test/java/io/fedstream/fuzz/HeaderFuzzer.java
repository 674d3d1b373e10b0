package io.fedstream.fuzz;

import static io.fedstream.round.harness.Starts.mean;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.MemoryBroker;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.List;

/**
 * Takes each line of the input as a record of the updates topic: a key, and then headers as {@code
 * name=value}, with commas between. Its value is a valid update, the half that its chunk names, or
 * empty for a score.
 */
public final class HeaderFuzzer {
  private static final Draft WHOLE = Draft.update("any", 1);
  private static final List<Draft> HALVES = WHOLE.chunks("any", 2);
  private static final byte[] START =
      ("{'task': '" + Rig.TASK + "', 'round': 1, " + mean() + "}")
          .replace('\'', '"')
          .getBytes(UTF_8);

  private HeaderFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) {
    FuzzedRound round = new FuzzedRound();
    round.command(
        START, List.of(MemoryBroker.header(Headers.CONTENT_TYPE, Encoding.JSON.contentType())));
    for (String line : new String(input, ISO_8859_1).split("\n", -1)) {
      String[] fields = line.split(",", -1);
      List<LogRecord.Header> headers = new ArrayList<>();
      for (int i = 1; i < fields.length; i++) {
        String[] header = fields[i].split("=", 2);
        headers.add(
            new LogRecord.Header(
                header[0], header.length == 1 ? null : header[1].getBytes(ISO_8859_1)));
      }
      Draft value = line.contains("/2") ? HALVES.get(line.contains("0/2") ? 0 : 1) : WHOLE;
      byte[] key = fields[0].getBytes(ISO_8859_1);
      round
          .rig
          .broker()
          .append(
              Topic.UPDATES, 0, key, line.contains("score") ? new byte[0] : value.value(), headers);
    }
    round.finish();
  }
}

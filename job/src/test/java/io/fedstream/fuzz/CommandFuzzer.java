package io.fedstream.fuzz;

import com.google.protobuf.ByteString;
import io.fedstream.proto.Start;
import io.fedstream.round.harness.MemoryBroker;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.zip.GZIPOutputStream;

/**
 * Takes the input as a JSON command, as a binary one, as an FCP Configuration, and as packed
 * tensors. Its length picks the format version.
 */
public final class CommandFuzzer {
  private CommandFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    var json = MemoryBroker.header(Headers.CONTENT_TYPE, Encoding.JSON.contentType());
    FuzzedRound round =
        new FuzzedRound(input.length % 4 == 0 ? FormatVersion.FIRST : FormatVersion.CURRENT);
    ByteString.Output packed = ByteString.newOutput();
    try (OutputStream gzip = new GZIPOutputStream(packed)) {
      gzip.write(input);
    }
    if (round.command(input, List.of(json))
        || round.command(input, List.of())
        || round.start(Start.newBuilder().setConfiguration(ByteString.copyFrom(input)))
        || round.start(Start.newBuilder().setPackedTensors(packed.toByteString()))) {
      round.finish();
    }
  }
}

package io.fedstream.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import io.fedstream.cli.round.RuleOptions;
import io.fedstream.cli.round.StartFile;
import io.fedstream.cli.round.Weights;
import io.fedstream.proto.Command;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.WrittenDuration;
import io.fedstream.wire.WrittenJson;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.TypeConversionException;

/** Gives the input to every reader of text that people type. */
public final class TypedTextFuzzer {
  private static Path file;

  private TypedTextFuzzer() {}

  public static void fuzzerInitialize() throws IOException {
    file = Files.createTempFile("start", ".json");
  }

  public static void fuzzerTearDown() throws IOException {
    Files.delete(file);
  }

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    String text = new String(input, UTF_8);
    Files.write(file, input);
    List<Runnable> readers =
        List.of(
            () -> WrittenDuration.parse(text),
            () -> Weights.parseList(text),
            () -> RuleOptions.parse(text),
            () -> StartFile.readJson(file),
            () -> StartFile.readRoster(file),
            () -> readAndPassOn(text));
    for (Runnable reader : readers) {
      try {
        reader.run();
      } catch (FedstreamException | TypeConversionException expected) {
        // These reach the user as one sentence.
      }
    }
  }

  /** What was read must survive both of the encodings that the job passes it on in. */
  private static void readAndPassOn(String json) {
    Command command = WrittenJson.read(json, Command.newBuilder()).build();
    try {
      byte[] printed = Encoding.JSON.encode(command);
      Command reread = Encoding.JSON.decodeStrictly(printed, Command.newBuilder()).build();
      assertThat(Encoding.JSON.encode(reread)).isEqualTo(printed);
      assertThat(Encoding.PROTOBUF.decode(command.toByteArray(), Command.newBuilder()).build())
          .isEqualTo(command);
    } catch (FedstreamException e) {
      throw new AssertionError(e);
    }
  }
}

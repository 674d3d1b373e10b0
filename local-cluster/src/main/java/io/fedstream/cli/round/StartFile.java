package io.fedstream.cli.round;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.files.InputFile;
import io.fedstream.proto.Command;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.WrittenJson;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;

/** Reads the files that describe a round. */
public final class StartFile {
  // Room for 100,000 tensors in indented JSON.
  private static final long MAX_JSON_BYTES = 64_000_000;
  private static final long MAX_CONFIGURATION_BYTES = 1_000_000;

  private StartFile() {}

  /** The file holds a Start, or a whole Start command with its task and round. */
  public static Command readJson(Path file) {
    return parse(file, StartFile::command);
  }

  /** The file holds a list of participants, or a Start that has one. */
  public static List<Participant> readRoster(Path file) {
    return parse(file, StartFile::roster);
  }

  private static Command command(String json) {
    if (WrittenJson.hasField(json, Command.getDescriptor(), Command.START_FIELD_NUMBER)) {
      Command command = WrittenJson.read(json, Command.newBuilder()).build();
      if (!command.hasStart()) {
        throw FedstreamException.invalid("'start' is null: give it a value");
      }
      return command;
    }
    return Command.newBuilder().setStart(WrittenJson.read(json, Start.newBuilder())).build();
  }

  private static List<Participant> roster(String json) {
    if (json.indexOf('[') < 0) {
      throw FedstreamException.invalid(
          "'roster' must be a JSON list, such as [\"site-a\", \"site-b\"]");
    }
    Start.Builder start = Start.newBuilder();
    if (WrittenJson.hasField(json, Start.getDescriptor(), Start.ROSTER_FIELD_NUMBER)) {
      return WrittenJson.read(json, start).getRosterList();
    }
    return WrittenJson.readField(json, start, Start.ROSTER_FIELD_NUMBER).getRosterList();
  }

  private static <T> T parse(Path file, Function<String, T> reader) {
    byte[] content = read(file, MAX_JSON_BYTES).toArray();
    return InputFile.naming(file, () -> reader.apply(WrittenJson.text(content)));
  }

  public static ByteString readConfiguration(Path file) {
    return read(file, MAX_CONFIGURATION_BYTES).toByteString();
  }

  private static Bytes read(Path file, long limit) {
    Bytes content = Bytes.of(file);
    String name = Text.quote(file.toString());
    if (content.size() == 0) {
      throw FedstreamException.invalid(name + " is empty");
    }
    if (content.size() > limit) {
      throw FedstreamException.invalid(
          name + " has " + content.size() + " bytes, and the limit is " + limit);
    }
    return content;
  }
}

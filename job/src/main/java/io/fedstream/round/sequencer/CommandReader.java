package io.fedstream.round.sequencer;

import static io.fedstream.FedstreamException.invalid;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import com.google.protobuf.Descriptors.EnumValueDescriptor;
import com.google.protobuf.Message;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Ids;
import io.fedstream.wire.Oversize;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.WrittenJson;
import java.io.IOException;
import java.io.StringReader;
import java.util.List;
import java.util.regex.Pattern;

/** Reads a record of the commands topic, and checks all that does not depend on the task's past. */
public final class CommandReader {

  /** As it was written, with white space. Compression lets more than 1 MB past a broker. */
  private static final int MAX_RECORD_BYTES = 8 << 20;

  /** Messages within messages. Each level of a Start's config takes up to three. */
  private static final int MAX_DEPTH = 64;

  private static final Pattern JSON_OBJECT = Pattern.compile("\\uFEFF?\\s*+\\{");

  private CommandReader() {}

  /**
   * Returns a command with a task, a round and a kind, which the job can store and print.
   *
   * @throws FedstreamException naming what is wrong with the record
   */
  public static Command read(LogRecord record, int version) {
    if (record.isOversize()) {
      throw invalid(Oversize.MESSAGE);
    }
    if (Signer.claimsSignature(record)) {
      throw invalid("the record poses as one of the job's own, but its signature is wrong");
    }
    checkSize(record.value().length, MAX_RECORD_BYTES);
    boolean isJson = Encoding.ofContentType(record.text(Headers.CONTENT_TYPE)) == Encoding.JSON;
    Message parsed =
        isJson ? parseJson(record.value(), version) : parseBinary(record.value(), version);
    // JSON can spell text that UTF-8 cannot. Decide on what a reader of the marker will see.
    Command.Builder command = Encoding.PROTOBUF.decode(parsed.toByteArray(), Command.newBuilder());

    command.setTask(task(record, command.getTask()));
    if (command.getKindCase() == Command.KindCase.KIND_NOT_SET) {
      throw invalid(
          "the command needs one of start, addClients, closeClient, extend, complete, abort, status"
              + " and deleteTask");
    }
    if ((!command.hasRound() && !command.hasDeleteTask()) || command.getRound() < 0) {
      throw invalid("the command needs a round, 0 or more");
    }
    if (!command.getCommandId().isEmpty()) {
      Ids.check("the commandId", command.getCommandId());
    }
    if (command.hasStart() && version > FormatVersion.FIRST) {
      if (!command.getStart().getPackedTensors().isEmpty()) {
        // Packed tensors too may have only the fields of this version.
        Command unpacked =
            Command.newBuilder().setStart(PackedTensors.unpack(command.getStart())).build();
        parseBinary(unpacked.toByteArray(), version);
      }
      command.setStart(PackedTensors.pack(command.getStart()));
    }
    checkFits(command.build(), PackedTensors.MAX_COMMAND_BYTES);
    return command.build();
  }

  /** A Start travels in a marker and in the tasks topic, as JSON too, and must fit one record. */
  static void checkFits(Message command, int limit) {
    checkSize(command.getSerializedSize(), limit);
    checkSize(Encoding.JSON.encode(command).length, limit);
  }

  /** As much of task, round and command id as can be made out, to address a refusal. */
  static Event.Builder address(LogRecord record) {
    Command.Builder command = Command.newBuilder();
    byte[] value = record.value().length <= MAX_RECORD_BYTES ? record.value() : new byte[0];
    try {
      (looksLikeJson(value) ? Encoding.JSON : Encoding.PROTOBUF).decode(value, command);
    } catch (FedstreamException ignored) {
      // The builder keeps the fields that came before the fault.
    }
    byte[] key = record.key();
    Event.Builder event =
        Event.newBuilder()
            .setTask(shortOrEmpty(key == null ? command.getTask() : new String(key, UTF_8)))
            .setCommandId(shortOrEmpty(command.getCommandId()));
    return command.hasRound() ? event.setRound(command.getRound()) : event;
  }

  private static Message parseJson(byte[] value, int version) {
    Message.Builder command = FormatVersion.newCommand(version);
    if (version > FormatVersion.FIRST) {
      WrittenJson.read(WrittenJson.text(value), command);
    } else {
      Encoding.JSON.decodeStrictly(value, command);
      if (!holdsOneValue(new String(value, UTF_8))) {
        throw invalid("there is more text after the command, and a record holds only one");
      }
    }
    checkStructure(command.build(), 0);
    return command.build();
  }

  /** Protobuf's parser stops after the first value, so a second command would be lost unseen. */
  private static boolean holdsOneValue(String json) {
    try (JsonReader reader = new JsonReader(new StringReader(json))) {
      reader.setStrictness(Strictness.LENIENT);
      reader.skipValue();
      return reader.peek() == JsonToken.END_DOCUMENT;
    } catch (IOException e) {
      return false;
    }
  }

  private static Message parseBinary(byte[] value, int version) {
    try {
      Message command = Encoding.PROTOBUF.decode(value, FormatVersion.newCommand(version)).build();
      checkStructure(command, 0);
      return command;
    } catch (FedstreamException e) {
      if (looksLikeJson(value)) {
        throw invalid(
            "the command looks like JSON, so it needs the header content-type: application/json");
      }
      throw e;
    }
  }

  private static boolean looksLikeJson(byte[] value) {
    return JSON_OBJECT.matcher(new String(value, UTF_8)).lookingAt();
  }

  private static String shortOrEmpty(String id) {
    return id.length() <= Ids.MAX_BYTES ? id : "";
  }

  private static String task(LogRecord record, String named) {
    if (record.key() == null || record.key().length == 0) {
      return Ids.check("the task", named);
    }
    String key = Ids.decode("the record's key", record.key());
    if (!named.isEmpty() && !named.equals(key)) {
      throw invalid(
          "the record's key is " + Text.quote(key) + ", but its task is " + Text.quote(named));
    }
    return key;
  }

  private static void checkStructure(Message message, int depth) {
    if (depth > MAX_DEPTH) {
      throw invalid("the command is nested more than " + MAX_DEPTH + " messages deep");
    }
    if (!message.getUnknownFields().asMap().isEmpty()) {
      throw invalid(
          String.format(
              "%s has the fields %s, which this release does not know",
              message.getDescriptorForType().getName(),
              message.getUnknownFields().asMap().keySet()));
    }
    for (Object field : message.getAllFields().values()) {
      for (Object value : field instanceof List<?> list ? list : List.of(field)) {
        if (value instanceof Message inner) {
          checkStructure(inner, depth + 1);
        } else if (value instanceof EnumValueDescriptor constant && constant.getIndex() < 0) {
          throw invalid(constant.getNumber() + " is not a known " + constant.getType().getName());
        }
      }
    }
  }

  private static void checkSize(int size, int limit) {
    if (size > limit) {
      throw invalid("the command takes " + size + " bytes, and the limit is " + limit);
    }
  }
}

package io.fedstream.round;

import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.harness.Draft.update;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static io.fedstream.round.harness.Starts.fcpSum;
import static io.fedstream.round.harness.Starts.mean;
import static io.fedstream.round.harness.Starts.rule;
import static io.fedstream.round.harness.Starts.sum;
import static io.fedstream.wire.EventTypes.STARTED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.UnknownFieldSet;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.round.harness.MemoryBroker;
import io.fedstream.round.harness.Outputs;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever is written to the topics, the job answers and goes on. */
class OddInputTest {
  private static final String START =
      """
      {"task": "t", "round": 1, "start": {
        "tensors": [{"name": "w", "dtype": "float32", "shape": [1]}], "minClients": 1}}\
      """;

  private final Rig rig = new Rig(2);

  static Stream<Named<String>> sameStart() {
    return Stream.of(
        Named.of("a byte order mark", "\ufeff" + START),
        Named.of("CRLF", "\r\n" + START.replace("\n", "\r\n") + "\r\n"),
        Named.of("snake case", START.replace("minClients", "min_clients")),
        Named.of("numbers as text", START.replace("1", "\"1\"")),
        Named.of("a null field", START.replace("\"minClients", "\"rule\": null, \"minClients")),
        Named.of("the task only in the key", START.replace("\"task\": \"t\",", "")));
  }

  @ParameterizedTest
  @MethodSource("sameStart")
  void aCommandAsPeopleTypeItMeansTheSame(String json) {
    assertThat(ask("t", json).getType()).isEqualTo(STARTED);
    assertThat(ask("t", START).getType()).as("a repeat of it").isEqualTo(STARTED);
  }

  @Test
  void aRefusalIsShortHoweverMuchIsWrong() {
    UnknownFieldSet.Builder fields = UnknownFieldSet.newBuilder();
    for (int number = 100_000; number < 240_000; number++) {
      fields.addField(number, UnknownFieldSet.Field.newBuilder().addVarint(1).build());
    }
    LogRecord command =
        rig.broker().append(Topic.COMMANDS, 0, null, fields.build().toByteArray(), List.of());

    assertThat(rig.answer(command).getMessage()).contains("100000").hasSizeLessThan(2000);
  }

  static Stream<Arguments> badJson() {
    String complete = "{\"task\": \"t\", \"round\": 1, \"complete\": {}}";
    return Stream.of(
        Arguments.of(START.replace("minClients", "minClient"), "minClient"),
        Arguments.of(START + " garbage", "after"),
        Arguments.of(START + "}", "after"),
        Arguments.of(START + "\n" + complete, "after"),
        Arguments.of(START.substring(0, 40), "not valid JSON"),
        Arguments.of("[" + START + "]", "must be an object"),
        Arguments.of("null", "must be an object"),
        Arguments.of("", "ends too early"),
        Arguments.of(withConfig("{\"a\":".repeat(30) + 1 + "}".repeat(30)), "nested"),
        Arguments.of(withConfig("{\"a\":" + "[".repeat(400_000)), "nested"),
        Arguments.of(withConfig("{\"a\": 1e999}"), "write it as a string"),
        Arguments.of(withConfig("{\"a\": \"" + "x".repeat(900_000) + "\"}"), "limit is 900000"),
        Arguments.of(START.replace("\"round\": 1,", ""), "needs a round"),
        Arguments.of(START.replace("\"round\": 1", "\"round\": -1"), "needs a round"),
        Arguments.of(START.replace("\"t\"", "\"u\""), "key is 't', but its task is 'u'"),
        Arguments.of("{\"task\": \"t\", \"round\": 1}", "needs one of"));
  }

  @ParameterizedTest(name = "{index}: {1}")
  @MethodSource("badJson")
  void aBadCommandIsRefusedToItsTaskAndStartsNothing(String json, String why) {
    Event answer = ask("t", json);

    assertRefused(answer, Code.INVALID_ARGUMENT, why);
    assertThat(answer.getTask()).isEqualTo("t");
    assertThat(rig.broker().records(Topic.UPDATES)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          'goal': -1                    | goal must not be negative
          'minClients': -1              | minClients must not be negative
          'goal': 1, 'minClients': 2    | below its minClients
          'deadline': '0s'              | positive duration
          'receipts': 'none'            | all or rejections
          'outputDtype': 'float16'      | float32 or float64
          'inputFormat': 'onnx'         | inputFormat: unknown format
          'configuration': 'CgA='       | not both
          """)
  void aStartWithABadSettingNamesIt(String setting, String why) {
    assertRefused(rig.ask(1, sum(setting)), Code.INVALID_ARGUMENT, why);
  }

  @Test
  void aStartWithBadTensorsNamesThem() {
    String twice = "{'name': 'w', 'dtype': 'int8'}";

    assertRefused(rig.ask(1, "'start': {}"), Code.INVALID_ARGUMENT, "needs tensors");
    assertRefused(rig.ask(1, rule("sum", "string", 1)), Code.INVALID_ARGUMENT, "'w'", "string");
    assertRefused(rig.ask(1, rule("sum", "int8", -1)), Code.INVALID_ARGUMENT, "'w'", "negative");
    assertRefused(
        rig.ask(1, "'start': {'tensors': " + List.of(twice, twice) + "}"),
        Code.INVALID_ARGUMENT,
        "two result tensors are named 'w'");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'complete': {'trigger': 77}",
        "'abort': {'code': 77}",
        "'closeClient': {'client': 'a', 'code': 77}"
      })
  void anEnumNumberThatThisReleaseDoesNotKnowIsRefused(String kind) {
    rig.ask(1, sum());

    assertRefused(rig.ask(1, kind), Code.INVALID_ARGUMENT, "77");
  }

  @Test
  void aCommandNeedsNoKeyIfItNamesItsTask() {
    assertThat(ask(null, START).getType()).isEqualTo(STARTED);
    assertRefused(
        ask(null, "{\"round\": 1, \"abort\": {}}"), Code.INVALID_ARGUMENT, "task is missing");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "\ufeff", "\n  ", "\r\n"})
  void jsonWithoutItsContentTypeIsToldWhatToAdd(String prefix) {
    Event answer = askBinary((prefix + START).getBytes(UTF_8));

    assertRefused(answer, Code.INVALID_ARGUMENT, "content-type: application/json");
    assertThat(answer.getRound()).isEqualTo(1);
  }

  @Test
  void aBinaryCommandIsReadEvenIfItBeginsLikeJson() {
    String task = "x".repeat('{'); // Its first two bytes are a newline and a brace.
    Command start = binaryStart().toBuilder().setTask(task).build();

    assertThat(askBinary(start.toByteArray()).getType()).isEqualTo(STARTED);
  }

  @Test
  void aBinaryCommandWithAFieldOfALaterReleaseOrNoValueIsRefused() {
    UnknownFieldSet later =
        UnknownFieldSet.newBuilder()
            .addField(99, UnknownFieldSet.Field.newBuilder().addVarint(1).build())
            .build();
    Command.Builder command = binaryStart().toBuilder();
    command.getStartBuilder().setUnknownFields(later);

    assertRefused(askBinary(command.build().toByteArray()), Code.INVALID_ARGUMENT, "[99]");
    assertRefused(askBinary(new byte[0]), Code.INVALID_ARGUMENT, "missing");
  }

  @ParameterizedTest(name = "seed {0}")
  @ValueSource(ints = {1, 2, 3})
  void damagedCommandsStopNothing(int seed) {
    Random random = new Random(seed);
    List<String> kinds =
        List.of(
            sum("'clients': 2", "'deadline': '1s'", "'config': {'a': [1, null]}"),
            fcpSum("'goal': 1"),
            "'addClients': {'count': 1}",
            "'closeClient': {'client': '0', 'code': 1}",
            "'complete': {'trigger': 0}",
            "'abort': {'code': 1, 'message': 'm'}");
    for (int i = 0; i < 100; i++) {
      Rig fresh = new Rig(1);
      for (String kind : kinds.subList(i % 2, kinds.size())) {
        byte[] json = new Rig(1).command(1, kind).value();
        Encoding encoding = random.nextBoolean() ? Encoding.JSON : Encoding.PROTOBUF;
        byte[] value = encoding.encode(Encoding.JSON.decode(json, Command.newBuilder()).build());
        fresh.broker().append(Topic.COMMANDS, 0, null, damage(value, random), type(encoding));
        fresh.send(update("0", 1));
      }
      fresh.broker().advance(2000);
      fresh.run();

      fresh.send(update("a", 3).with("task", "healthy"));
      fresh.command("healthy", 1, sum("'goal': 1"));
      fresh.run();
      assertThat(new Outputs(fresh.broker(), "healthy").value(1)).isEqualTo(3);
    }
  }

  @ParameterizedTest(name = "seed {0}")
  @ValueSource(ints = {1, 2, 3, 4})
  void damagedUpdatesAndHeadersStopNothing(int seed) {
    Random random = new Random(seed);
    Rig tight = new Rig(2, Settings.TIGHT);
    for (int i = 0; i < 1500; i++) {
      if (i == 200) {
        tight.command(1, seed % 2 == 0 ? fcpSum("'clients': 400") : mean());
      } else if (i == 900) {
        tight.command(1, "'addClients': {'count': 1000}");
      }
      sendDamaged(tight, random);
      tight.step(random, 4);
    }
    tight.ask(1, COMPLETE);

    assertThat(tight.out().ending(1)).isPresent();
    assertThat(tight.out().receipts())
        .anyMatch(Receipt::getAccepted)
        .filteredOn(receipt -> !receipt.getAccepted())
        .hasSizeGreaterThan(500)
        .allMatch(r -> r.getCause() != Cause.NO_CAUSE && r.getCode() != Code.OK)
        .allMatch(r -> r.getMessage().matches("\\P{Cntrl}+"));
    tight.assertNoRoundIsHeld();
  }

  private static void sendDamaged(Rig to, Random random) {
    Format format = Formats.all().get(random.nextInt(Formats.all().size()));
    byte[] file = format.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(1), 1)));
    byte[] key = random.nextInt(20) == 0 ? null : bytes(Integer.toString(random.nextInt(1000)));
    List<LogRecord.Header> headers = new ArrayList<>();
    String chunk = random.nextInt(4) == 0 ? random.nextInt(2) + "/2" : "0/1";
    List<String> pairs =
        List.of(
            "task",
            "t",
            "round",
            "1",
            "weight",
            "2.5",
            "format",
            format.name(),
            "chunk",
            chunk,
            "upload",
            "u",
            "version",
            "1");
    for (int i = 0; i < pairs.size(); i += 2) {
      byte[] value = bytes(pairs.get(i + 1));
      switch (random.nextInt(30)) {
        case 0 -> headers.add(new LogRecord.Header(pairs.get(i), null));
        case 1 -> headers.add(new LogRecord.Header(pairs.get(i), damage(value, random)));
        case 2 -> headers.add(new LogRecord.Header(pairs.get(i - i % 4), value));
        case 3 -> headers.add(new LogRecord.Header(i == 0 ? Signer.HEADER : "sha256", value));
        default -> headers.add(new LogRecord.Header(pairs.get(i), value));
      }
    }
    to.broker().append(Topic.UPDATES, random.nextInt(2), key, damage(file, random), headers);
  }

  /** Returns the bytes as they are, cut short, replaced by noise, or with one changed. */
  private static byte[] damage(byte[] bytes, Random random) {
    byte[] copy = bytes.clone();
    switch (random.nextInt(8)) {
      case 0 -> {
        return Arrays.copyOf(copy, random.nextInt(copy.length));
      }
      case 1 -> random.nextBytes(copy);
      case 2, 3 -> copy[random.nextInt(copy.length)] = (byte) random.nextInt();
      case 4 -> copy[random.nextInt(copy.length)] ^= (byte) (1 << random.nextInt(8));
      default -> {}
    }
    return copy;
  }

  private Event ask(@Nullable String key, String json) {
    List<LogRecord.Header> type =
        List.of(MemoryBroker.header("content-type", "Application/JSON; charset=utf-8"));
    return rig.answer(
        rig.broker().append(Topic.COMMANDS, 0, key == null ? null : bytes(key), bytes(json), type));
  }

  private Event askBinary(byte[] value) {
    return rig.answer(rig.broker().append(Topic.COMMANDS, 0, null, value, List.of()));
  }

  private static Command binaryStart() {
    return Encoding.JSON.decode(bytes(START), Command.newBuilder()).build();
  }

  private static String withConfig(String config) {
    return START.replace("\"minClients\": 1", "\"config\": " + config);
  }

  private static List<LogRecord.Header> type(Encoding encoding) {
    return List.of(MemoryBroker.header("content-type", encoding.contentType()));
  }

  private static byte[] bytes(String text) {
    return text.getBytes(UTF_8);
  }
}

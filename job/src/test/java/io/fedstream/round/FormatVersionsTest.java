package io.fedstream.round;

import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.Tensors.floats;
import static io.fedstream.round.Tensors.play;
import static io.fedstream.round.Tensors.receipt;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.DType;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Each command is judged by the format version in force at its offset. */
class FormatVersionsTest {
  private final Rig rig = new Rig(2);

  private void submit(int version) {
    rig.submit(version, UnaryOperator.identity());
  }

  static Stream<String> laterStarts() {
    return Stream.of(
        Starts.mean("'reset': []"),
        Starts.mean("'base': 'none'", "'compression': {'int8': {}}"),
        Starts.rule("nesterov", "float32", 1, "'base': 'none'"),
        Starts.mean("'resolved': null"),
        Starts.mean("'deadline': '10m'"),
        Starts.mean("'roster': ['a']"),
        Starts.mean().replace("'name'", "'buffer': false, 'name'"),
        Starts.rule("mean", "complex64", 1),
        Starts.rule("mean", "float8_e5m2", 1));
  }

  @ParameterizedTest
  @MethodSource("laterStarts")
  void whatTheFirstFormatRefusedStaysRefused(String start) {
    submit(1);
    LogRecord before = rig.command(1, start);
    submit(2);
    LogRecord after = rig.command(1, start);

    assertThat(rig.answer(before).getType()).isEqualTo(EventTypes.REFUSED);
    assertThat(rig.answer(after).getType()).isEqualTo(EventTypes.STARTED);
  }

  @Test
  void aLaterFieldInBinaryIsUnknownToTheFirstFormat() {
    Start.Builder start = Start.newBuilder().addReset("roster");
    start.addTensorsBuilder().setName("w").setDtype("float32");
    submit(1);
    LogRecord command =
        rig.broker()
            .append(
                Topic.COMMANDS,
                0,
                null,
                Command.newBuilder().setTask("t").setRound(1).setStart(start).build().toByteArray(),
                List.of());

    assertRefused(rig.answer(command), Code.INVALID_ARGUMENT, "Start has the fields [29]");
  }

  @Test
  void aRoundOfTheFirstFormatKeepsItsRulesAcrossTheUpgrade() {
    var base = Map.of("bn.running_var", floats(0.01));
    submit(1);
    rig.ask(
        1, Starts.like(base, "'rule': {'fedAdam': {}}", "'base': '" + rig.putModel(base) + "'"));
    submit(2);
    Receipt wide =
        receipt(rig, Draft.of("a", Map.of("bn.running_var", Tensors.of(DType.FLOAT64, 1))));
    Receipt narrow =
        receipt(rig, Draft.of("a", Map.of("bn.running_var", Tensors.of(DType.FLOAT8_E5M2, 1))));
    rig.send(Draft.of("a", Map.of("bn.running_var", floats(0.001))));
    rig.ask(1, COMPLETE);

    assertThat(List.of(wide.getCause(), narrow.getCause()))
        .containsExactly(Cause.WRONG_DTYPE, Cause.UNREADABLE);
    assertThat(rig.out().result(1).get("bn.running_var").doubleAt(0)).isNegative();
  }

  @ParameterizedTest
  @CsvSource({"1, 0BADF00D, NO_CAUSE", "2, 0BADF00D, DIGEST_MISMATCH", "2, none, DIGEST_MISMATCH"})
  void theFirstFormatPassesOverAChecksum(int version, String header, Cause cause) {
    submit(version);
    rig.ask(1, Starts.mean());

    assertThat(receipt(rig, Draft.update("a", 1).with(Headers.CRC32, header)).getCause())
        .isEqualTo(cause);
  }

  @Test
  void whatTheFirstFormatReadLooselyIsReadSoAgain() {
    submit(1);
    var models =
        Stream.of(1, 1, 1e6).map(value -> Map.of("w", floats(value.doubleValue()))).toList();
    String start = Starts.rule("median", "float32", 1).replace("{}", "null");

    assertThat(play(rig, 1, start, models).get("w")).isEqualTo(floats(333334));
    submit(2);
    assertThat(play(rig, 2, start, models).get("w")).isEqualTo(floats(1));
  }

  /**
   * If this fails, list the new field in {@link FormatVersion} under a version not yet released.
   */
  @ParameterizedTest
  @CsvSource({"1, a87f4f1d0c1eb2f5", "2, 8f6c63d106be0aab"})
  void aVersionsCommandsNeverGainAField(int version, String digest) {
    Set<String> fields = new TreeSet<>();
    addFields(FormatVersion.newCommand(version).getDescriptorForType(), fields);

    assertThat(Sha256.of(fields.toString().getBytes(UTF_8))).as("%s", fields).startsWith(digest);
  }

  private static void addFields(Descriptor message, Set<String> fields) {
    for (FieldDescriptor field : message.getFields()) {
      if (fields.add(field.getFullName() + "=" + field.getNumber())
          && field.getJavaType() == FieldDescriptor.JavaType.MESSAGE) {
        addFields(field.getMessageType(), fields);
      }
    }
  }
}

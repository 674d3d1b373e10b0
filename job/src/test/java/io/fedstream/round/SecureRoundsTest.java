package io.fedstream.round;

import static io.fedstream.round.Expect.assertAborted;
import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.Tensors.floats;
import static io.fedstream.round.harness.Consortium.signed;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.fedstream.proto.Code;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Study;
import io.fedstream.proto.TaskState;
import io.fedstream.round.harness.Consortium;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.harness.Starts;
import io.fedstream.secure.Masker;
import io.fedstream.secure.SecureRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A secure round gives what the same updates give in the clear. */
class SecureRoundsTest {
  private static final List<String> MEMBERS = List.of("a", "b", "c", "h2");

  private final Random random = new Random(1);
  private final Rig rig = new Rig(2, Settings.TIGHT);
  private Consortium consortium;

  @BeforeEach
  void meet(@TempDir Path folder) {
    consortium = new Consortium(folder);
  }

  @AfterEach
  void part() {
    consortium.close();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'rule': 'mean'",
        "'rule': 'sum'",
        "'rule': 'nesterov'",
        "'rule': 'fedAdam', 'deltas': true",
        "'reproducible': true, 'outputDtype': 'float32'",
        "'privacy': {'clipNorm': 3}",
        "'rule': 'sum', 'deltas': true, 'privacy': {'clipNorm': 3}",
        "'tensorRules': [{'pattern': 'b*', 'rule': 'sum'}]"
      })
  void theResultIsThatOfThePlainRound(String setting) {
    Map<String, Tensor> base = model();
    Rig plain = new Rig(2);
    String sha256 = plain.putModel(base);
    rig.putModel(base);
    plain.ask(1, Starts.like(base, setting, "'base': '" + sha256 + "'"));
    rig.ask(1, Starts.like(base, setting, "'base': '" + sha256 + "'", consortium.setting()));
    TaskState.OpenRound open = consortium.offer(rig);
    for (int i = 0; i < MEMBERS.size(); i++) {
      Map<String, Tensor> model = model();
      int partition = i % 2;
      double weight = 100.5 * (i + 1);
      plain.send(
          Draft.of(MEMBERS.get(i), model)
              .weight(weight)
              .with(Headers.METRICS, "{\"loss\":" + -i + "}"));
      SecureRecord masked =
          consortium
              .site(MEMBERS.get(i), open, sha256)
              .update(model, () -> base, weight, Map.of("loss", -1.0 * i));
      signed(masked, 3).forEach(chunk -> rig.send(chunk.to(partition)));
    }
    plain.ask(1, COMPLETE);
    consortium.finish(rig);

    Manifest manifest = rig.out().manifest(1);
    assertThat(manifest.getMessage()).isEmpty();
    Map<String, Tensor> result = rig.out().result(1);
    plain
        .out()
        .result(1)
        .forEach((name, expected) -> assertClose(name, result.get(name), expected));
    boolean isSum = setting.startsWith("'rule': 'sum'");
    assertThat(manifest.getTotalWeight()).isEqualTo(isSum ? 4 : 1005);
    assertThat(manifest.getMetrics().getFieldsOrThrow("loss").getNumberValue())
        .isEqualTo(isSum ? -1.5 : -2);
    assertThat(manifest.getWrappedTensorsList())
        .isEqualTo(plain.out().manifest(1).getWrappedTensorsList());
    assertThat(manifest.getMembersList())
        .hasSize(4)
        .allMatch(member -> member.getWeight() == 0 && !member.hasMetrics() && !member.hasNorm());
    assertThat(manifest.getHoldersList())
        .extracting(Member::getClient)
        .isEqualTo(Consortium.HOLDERS);
    rig.assertVerifies(1);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void tiedAndInfiniteElementsComeBack() {
    String tensors =
        "{'name': 'w', 'dtype': 'float32', 'shape': [3], 'infinities': [1, -1]}, {'name': 'v',"
            + " 'dtype': 'float32', 'shape': [3], 'sameAs': 'w'}";
    rig.ask(1, "'start': {'tensors': [" + tensors + "], " + consortium.setting() + "}");
    TaskState.OpenRound open = consortium.offer(rig);
    for (int i = 0; i < 3; i++) {
      Map<String, Tensor> model =
          Map.of(i == 0 ? "v" : "w", floats(i, Double.NEGATIVE_INFINITY, 7));
      rig.send(
          signed(
              consortium
                  .site(MEMBERS.get(i), open, Masker.NO_BASE)
                  .update(model, Map::of, 1, Map.of()),
              1));
    }
    consortium.finish(rig);

    assertThat(rig.out().result(1).values())
        .hasSize(2)
        .containsOnly(floats(1, Double.NEGATIVE_INFINITY, 7));
  }

  @Test
  void theWholeRosterAtItsBoundAndWeightsDoesNotOverflow() {
    rig.ask(1, Starts.rule("mean", "float64", 2, consortium.setting()));
    TaskState.OpenRound open = consortium.offer(rig);
    Map<String, Tensor> model = Map.of("w", Tensors.of(DType.FLOAT64, 1024, -1024));
    for (String site : Consortium.SITES) {
      rig.send(
          signed(
              consortium
                  .site(site, open, Masker.NO_BASE)
                  .update(model, Map::of, 5000, Map.of("loss", -0x1p40)),
              1));
    }
    consortium.finish(rig);

    assertThat(rig.out().result(1)).isEqualTo(model);
    assertThat(rig.out().manifest(1).getMetrics().getFieldsOrThrow("loss").getNumberValue())
        .isEqualTo(-0x1p40);
  }

  @Test
  void withNoiseSitesClipAndWeighOneAndSendNoMetrics() {
    int elements = 20_000;
    rig.allowNoise();
    rig.ask(
        1,
        Starts.rule(
            "mean",
            "float32",
            elements,
            "'base': 'none'",
            "'privacy': {'clipNorm': 200, 'noiseMultiplier': 0.001}",
            consortium.setting()));
    TaskState.OpenRound open = consortium.offer(rig);
    double[] values = new double[elements];
    for (int i = 0; i < 3; i++) {
      Arrays.fill(values, i == 0 ? 5000 : 1);
      rig.send(
          signed(
              consortium
                  .site(MEMBERS.get(i), open, Masker.NO_BASE)
                  .update(Map.of("w", floats(values)), Map::of, 1000 * i + 1, Map.of("loss", 1.0)),
              1));
    }
    consortium.finish(rig);

    double mean = (Math.sqrt(2) + 2) / 3;
    Tensor result = rig.out().result(1).get("w");
    double[] noise =
        IntStream.range(0, elements).mapToDouble(i -> result.doubleAt(i) - mean).toArray();
    assertThat(Arrays.stream(noise).average().orElseThrow()).isCloseTo(0, within(0.003));
    assertThat(Math.sqrt(Arrays.stream(noise).map(x -> x * x).average().orElseThrow()))
        .isCloseTo(0.2 / 3, within(0.003));
    assertThat(rig.out().manifest(1).getTotalWeight()).isEqualTo(3);
    assertThat(rig.out().manifest(1).hasMetrics()).isFalse();
    rig.assertVerifies(1);
  }

  @Test
  void aStudyFindsItsBestResultFromMaskedScores() {
    rig.ask(
        1,
        Starts.mean(
            consortium.setting(), "'goal': 3", "'repeat': {'lastRound': 2, 'metric': 'accuracy'}"));
    for (int round = 1; round <= 3; round++) {
      TaskState.OpenRound open = consortium.offer(rig);
      Map<String, Tensor> base = round == 1 ? Map.of() : rig.out().result(round - 1);
      for (int i = 0; i < 3; i++) {
        Masker site =
            consortium.site(
                MEMBERS.get(i), open, round == 1 ? Masker.NO_BASE : open.getStart().getBase());
        rig.send(signed(site.score(i + 1, Map.of("accuracy", (round == 2 ? 0.5 : 0.25) * i)), 1));
        if (round < 3) {
          rig.send(
              signed(site.update(Map.of("w", floats(10 * round + i)), () -> base, 1, Map.of()), 1));
        }
      }
      rig.run();
      consortium.answer(rig, "h2", "h1");
      rig.assertVerifies(round);
    }

    assertThat(List.of(rig.out().value(1), rig.out().value(2))).containsExactly(11.0, 21.0);
    assertThat(rig.out().manifest(2).getTrigger()).isEqualTo(Complete.Trigger.GOAL);
    assertThat(rig.out().manifest(2).getScorersList())
        .hasSize(3)
        .allMatch(scorer -> scorer.getWeight() == 0 && !scorer.hasMetrics());
    Study study = rig.out().taskState().getStudy();
    assertThat(study.getBestRound()).isEqualTo(1);
    assertThat(study.getBestValue()).isCloseTo(4.0 / 6, within(1e-12));
    assertThat(rig.out().taskState().getFinish().getReason()).isEqualTo(Finish.Reason.LAST_ROUND);
    rig.assertNoRoundIsHeld();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'rule': 'median'",
        "'rule': 'trimmedMean'",
        "'rule': 'krum'",
        "'rule': 'bulyan'",
        "'rule': {'qFedAvg': {'clientLearningRate': 1}}",
        "'tensorRules': [{'pattern': 'w', 'rule': 'max'}]",
        "'compression': 'int8'",
        "'async': {}, 'deltas': true, 'goal': 3"
      })
  void whatWouldRunOnNoiseRefusesTheStart(String setting) {
    assertRefused(
        rig.ask(
            1,
            Starts.like(Map.of("w", floats(1)), setting, "'base': 'none'", consortium.setting())),
        Code.INVALID_ARGUMENT,
        "sees only masked sums");
  }

  @Test
  void aStartMustSuitItsPolicy() {
    assertRefused(
        rig.ask(1, Starts.mean(consortium.setting(), "'goal': 2")),
        Code.INVALID_ARGUMENT,
        "minMembers of 3");
    assertRefused(
        rig.ask(1, Starts.mean(consortium.setting(), "'roster': ['a']")),
        Code.INVALID_ARGUMENT,
        "its own roster");
    assertRefused(
        rig.ask(
            1, Starts.mean(consortium.setting(), "'repeat': {'lastRound': 1, 'metric': 'auc'}")),
        Code.INVALID_ARGUMENT,
        "'auc'");
    assertRefused(
        rig.answer(rig.command("other", 1, Starts.mean(consortium.setting()))),
        Code.INVALID_ARGUMENT,
        "for task 't'");
  }

  @Test
  void aTaskKeepsItsPolicyUntilAStartResetsIt() {
    rig.ask(1, Starts.mean(consortium.setting()));
    rig.ask(1, Rig.ABORT);
    rig.ask(2, Starts.mean());
    sendThree(consortium.offer(rig));
    consortium.finish(rig);
    rig.ask(3, Starts.mean("'reset': ['policy']"));

    assertThat(rig.out().value(2)).isEqualTo(1);
    assertThat(rig.out().taskState().getOpen().hasSecure()).isFalse();
  }

  @Test
  void anAbsentHolderIsNamedByStatusAndByTheAbortAtTheDeadline() {
    String report = "'status': {'report': true}";
    rig.ask(1, Starts.mean(consortium.setting(), "'deadline': '60s'"));
    rig.send(signed(consortium.holder("h1").offer(rig.out().taskState().getOpen()), 1));
    assertThat(rig.ask(1, report).getReport().getMissingOffersList()).containsExactly("h2");
    pass(60);
    assertAborted(rig, Code.FAILED_PRECONDITION, "no offer came from holder 'h2'");

    rig.ask(2, Starts.mean("'deadline': '60s'"));
    sendThree(consortium.offer(rig));
    pass(60);
    consortium.answer(rig, "h2");
    assertThat(rig.ask(2, report).getReport().getMissingAnswersList()).containsExactly("h1");
    assertRefused(rig.ask(3, Starts.mean()), Code.FAILED_PRECONDITION, "waits for its holders");
    rig.ask(2, "'extend': {'by': '30s'}");
    rig.ask(2, COMPLETE);
    pass(89);
    assertThat(rig.out().ending(2)).isEmpty();
    pass(1);

    assertThat(rig.out().manifest(2).getCode()).isEqualTo(Code.DEADLINE_EXCEEDED);
    assertThat(rig.out().manifest(2).getMessage()).isEqualTo("no answer came from holder 'h1'");
    rig.assertVerifies(2);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void theHoldersTimeDoesNotRunWhileTheJobIsDown() {
    rig.ask(1, Starts.mean(consortium.setting(), "'deadline': '60s'"));
    sendThree(consortium.offer(rig));
    Snapshot checkpoint = rig.snapshot();
    rig.command(1, COMPLETE);
    rig.broker().advance(3_600_000);
    rig.restore(checkpoint);
    rig.run();
    pass(59);
    consortium.answer(rig, "h1", "h2");

    assertThat(rig.out().value(1)).isEqualTo(1);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void aStudyWhoseHolderMissesTheFinalScoresSaysSo() {
    rig.ask(
        1,
        Starts.mean(
            consortium.setting(), "'goal': 3", "'deadline': '60s'", "'repeat': {'lastRound': 1}"));
    sendThree(consortium.offer(rig));
    consortium.answer(rig, "h1", "h2");
    pass(60);

    assertThat(rig.out().taskState().getFinish().getReason()).isEqualTo(Finish.Reason.FAILED);
    assertThat(rig.out().taskState().getFinish().getMessage())
        .contains("no offer came from holders 'h1', 'h2'");
  }

  @Test
  void tooFewMembersAreNeverPutToTheHolders() {
    rig.ask(1, Starts.mean(consortium.setting(), "'minClients': 4"));
    sendThree(consortium.offer(rig));
    rig.ask(1, COMPLETE);

    assertAborted(rig, Code.FAILED_PRECONDITION, "3 client(s) counted");
    assertThat(rig.broker().records(Topic.RESULTS)).isEmpty();
  }

  private void sendThree(TaskState.OpenRound open) {
    for (int i = 0; i < 3; i++) {
      rig.send(
          signed(
              consortium
                  .site(MEMBERS.get(i), open, Masker.NO_BASE)
                  .update(Map.of("w", floats(i)), Map::of, 1, Map.of()),
              1));
    }
    rig.run();
  }

  private void pass(int seconds) {
    rig.broker().advance(1000L * seconds);
    rig.run();
  }

  /** Several slices, and every kind of dtype. */
  private Map<String, Tensor> model() {
    return new TreeMap<>(
        Map.of(
            "w", floats(random.doubles(40_001, -1, 1).toArray()),
            "bias", Tensors.of(DType.BFLOAT16, random.nextInt(16), 0.5),
            "phase", Tensors.of(DType.COMPLEX64, random.nextDouble(), random.nextDouble()),
            "big", Tensor.ofLongs(Shape.of(3), Long.MAX_VALUE, Long.MIN_VALUE, random.nextLong()),
            "bytes",
                Tensor.of(
                    DType.UINT8, Shape.of(2), Bytes.wrap(new byte[] {-1, (byte) random.nextInt()})),
            "flags",
                Tensor.of(
                    DType.BOOL,
                    Shape.of(2),
                    Bytes.wrap(new byte[] {1, (byte) random.nextInt(2)}))));
  }

  private static void assertClose(String name, Tensor actual, Tensor expected) {
    DType real = expected.dtype().real();
    assertThat(actual.spec(name)).isEqualTo(expected.spec(name));
    if (!real.isFloat()) {
      assertThat(actual).as(name).isEqualTo(expected);
      return;
    }
    ByteBuffer found = ByteBuffer.wrap(actual.content().toArray()).order(ByteOrder.LITTLE_ENDIAN);
    ByteBuffer wanted =
        ByteBuffer.wrap(expected.content().toArray()).order(ByteOrder.LITTLE_ENDIAN);
    double largest = 0;
    while (wanted.hasRemaining()) {
      largest = Math.max(largest, Math.abs(Floats.next(real, found) - Floats.next(real, wanted)));
    }
    assertThat(largest).as(name).isLessThan(5e-7);
  }
}

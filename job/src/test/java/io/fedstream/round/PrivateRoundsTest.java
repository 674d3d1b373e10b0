package io.fedstream.round;

import static io.fedstream.round.Vectors.base;
import static io.fedstream.round.Vectors.result;
import static io.fedstream.round.Vectors.run;
import static io.fedstream.round.Vectors.start;
import static io.fedstream.round.harness.Draft.update;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.fedstream.audit.Replay;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.PrivacySpent;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.Topic;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PrivateRoundsTest {
  private static final String ZEROS = "'base': 'none'";

  private final Rig rig = new Rig(2);

  @Test
  void clippingKeepsTheWeightsAndAcceptsAnUnchangedModel() {
    Manifest manifest =
        run(
            rig,
            1,
            start(2, "'privacy': {'clipNorm': 5}", base(rig, 1, 1)),
            update("far", 31, 41).weight(2),
            update("same", 1, 1),
            update("near", 3, 1));

    assertThat(result(rig, 1)).containsExactly(1 + (2 * 3 + 2) / 4.0, 1 + 2 * 4 / 4.0);
    assertThat(manifest.getMembersList())
        .map(Member::getNorm)
        .containsExactlyInAnyOrder(50.0, 0.0, 2.0);
    assertThat(manifest.hasPrivacy()).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"'NaN'", "'Infinity'", "-1"})
  void aNumberThatIsNoneRefusesTheStartAndIsNamed(String value) {
    rig.allowNoise();
    for (String field : List.of("clipNorm", "noiseMultiplier", "delta", "maxEpsilon")) {
      String others = field.equals("clipNorm") ? "" : "'clipNorm': 1, ";
      Event answer =
          rig.ask(1, start(1, ZEROS, "'privacy': {" + others + "'" + field + "': " + value + "}"));

      assertThat(answer.getCode()).isEqualTo(Code.INVALID_ARGUMENT);
      assertThat(answer.getMessage()).startsWith("privacy." + field + " must be");
    }
  }

  @Test
  void noiseHasTheStatedDeviationAndNoWeightNormOrMetricIsPublished() {
    rig.allowNoise();
    int elements = 40_000;
    float[] far = new float[elements];
    Arrays.fill(far, 100);

    Manifest manifest =
        run(
            rig,
            1,
            start(elements, ZEROS, "'privacy': {'clipNorm': 200, 'noiseMultiplier': 0.01}"),
            update("a", far).weight(1000).with("metrics", "{\"loss\": 1}"),
            update("b", new float[elements]));

    double[] values = result(rig, 1);
    assertThat(Arrays.stream(values).average().orElseThrow()).isCloseTo(0.5, within(0.02));
    assertThat(Math.sqrt(Arrays.stream(values).map(x -> (x - 0.5) * (x - 0.5)).sum() / elements))
        .isCloseTo(1, within(0.02));
    assertThat(Arrays.copyOf(values, 100)).isNotEqualTo(Arrays.copyOfRange(values, 32_768, 32_868));
    assertThat(manifest.getMembersList())
        .allMatch(member -> member.getWeight() == 1 && !member.hasNorm());
    assertThat(manifest.hasMetrics()).isFalse();
  }

  @Test
  void aReplayDrawsTheSameNoiseAndAnotherMembershipDoesNot() {
    rig.allowNoise();
    Manifest first = run(rig, 1, noisy(""), update("a", 0), update("b", 0));
    rig.restore(Snapshot.NONE, Settings.TIGHT);
    rig.run();
    Replay.Outcome without =
        Replay.of(
            first,
            Rig.evidence(rig.broker(), Rig.TASK),
            Replay.without("b", new RecordParser(Settings.markers(), 0)::parse));

    assertThat(rig.broker().records(Topic.RESULTS)).hasSize(2);
    double sum = 2 * rig.out().value(1); // Reading fails if the copies differ.
    assertThat(Formats.SAFETENSORS.read(without.result()).get("w").doubleAt(0))
        .isNotCloseTo(sum, within(1e-4));
    rig.assertVerifies(1);
  }

  @Test
  void theBudgetStaysWithTheTaskAndAnAbortSpendsNothing() {
    rig.allowNoise();
    assertThat(run(rig, 1, noisy(", 'maxEpsilon': 7"), update("a", 0)).getPrivacy().getEpsilon())
        .isCloseTo(4.3772, within(1e-4));
    rig.ask(2, noisy(""));
    rig.ask(2, Rig.ABORT);
    PrivacySpent spent = run(rig, 3, noisy(""), update("a", 0)).getPrivacy();

    assertThat(spent.getRounds()).isEqualTo(2);
    assertThat(spent.getDelta()).isEqualTo(1e-5);
    assertThat(rig.out().taskState().getPrivacy()).isEqualTo(spent);
    assertThat(rig.ask(4, noisy("")).getCode()).isEqualTo(Code.RESOURCE_EXHAUSTED);
    assertThat(rig.ask(4, noisy(", 'maxEpsilon': 100")).getMessage()).contains("only lower");
    assertThat(rig.ask(4, noisy(", 'delta': 0.5")).getMessage()).contains("only lower");
    assertThat(rig.ask(4, start(1, "'reset': ['privacy']")).getMessage()).contains("needs noise");
  }

  @Test
  void noiseNeedsASecretAndARuleThatItCovers() {
    assertThat(rig.ask(1, noisy("")).getMessage()).contains("--noise-secret-file");
    rig.allowNoise();
    assertThat(
            rig.ask(
                    1,
                    start(
                        1,
                        ZEROS,
                        "'rule': {'median': {}}",
                        "'privacy': {'clipNorm': 1, 'noiseMultiplier': 1}"))
                .getMessage())
        .contains("noise goes only with");
    assertThat(
            rig.ask(
                    1,
                    Starts.rule(
                        "sum",
                        "int32",
                        1,
                        ZEROS,
                        "'privacy': {'clipNorm': 1, 'noiseMultiplier': 1}"))
                .getMessage())
        .contains("only floats");
    assertThat(rig.ask(1, start(1, ZEROS, "'privacy': {'noiseMultiplier': 1}")).getMessage())
        .contains("needs a privacy.clipNorm");
  }

  private static String noisy(String more) {
    return start(1, ZEROS, "'privacy': {'clipNorm': 1, 'noiseMultiplier': 1" + more + "}");
  }
}

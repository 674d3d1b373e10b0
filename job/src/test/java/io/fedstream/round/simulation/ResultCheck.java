package io.fedstream.round.simulation;

import static io.fedstream.round.simulation.Promise.ONCE;
import static io.fedstream.round.simulation.Promise.SAME_BYTES;
import static io.fedstream.round.simulation.Promise.WHOLE;

import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.round.simulation.Arithmetic.Estimate;
import io.fedstream.round.simulation.Coverage.Situation;
import java.util.Arrays;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Holds a round's result and state against its {@link Arithmetic}. That starts from the files that
 * earlier rounds published and that have passed, so rounding does not add up over rounds.
 */
final class ResultCheck {
  private static final Shelf.File ZEROS =
      new Shelf.File("", Map.of(Payload.TENSOR, new double[Payload.ELEMENTS]), 0);

  private final RoundModel round;
  private final Coverage coverage;
  private final Shelf.@Nullable File base;
  private final Shelf.File state;
  private final Shelf.@Nullable File measuredFrom;

  ResultCheck(RoundModel round, Shelf shelf, Coverage coverage) {
    this.round = round;
    this.coverage = coverage;
    this.base = round.needsBase() ? findBase(shelf) : ZEROS;
    this.measuredFrom = round.study == null ? base : findBase(shelf);
    Shelf.File inherited = inherited(round.start.getState(), earlier -> earlier.state);
    this.state = inherited != null && round.rule.isOptimiser() ? inherited : ZEROS;
  }

  boolean hasUsableBase() {
    return isUsable(base);
  }

  private static boolean isUsable(Shelf.@Nullable File base) {
    double[] values = base == null ? new double[0] : base.tensors().get(Payload.TENSOR);
    return values.length == Payload.ELEMENTS && Arrays.stream(values).allMatch(Double::isFinite);
  }

  void check(Manifest manifest) {
    SAME_BYTES.require(
        manifest.getResult().getSha256().equals(round.result.sha256())
            && manifest.getState().getSha256().equals(digest(round.state)),
        round,
        "names another result or state");
    WHOLE.require(manifest.getBaseSha256().equals(base.sha256()), round, "has another base");
    WHOLE.require(
        manifest.getPreviousStateSha256().equals(state.sha256()), round, "had another state");
    Arithmetic expected =
        new Arithmetic(round, base.tensors().get(Payload.TENSOR), state.tensors());
    WHOLE.require(
        expected.selected().equals(manifest.getSelectedList()),
        round,
        "must select",
        expected.selected());
    manifest.getMembersList().forEach(member -> checkNorm(member));
    int elements = round.result.tensors().get(Payload.TENSOR).length;
    WHOLE.require(elements == expected.resultElements(), round, "gives", elements, "elements");
    for (int element = 0; element < elements; element++) {
      checkResult(expected, element);
      checkState(expected.slots(element), element);
    }
    countFeatures();
  }

  private Shelf.@Nullable File findBase(Shelf shelf) {
    String name = round.start.getBase();
    Shelf.File inherited = inherited(name, earlier -> earlier.result);
    if (inherited != null || name.isEmpty()) {
      return inherited;
    }
    Shelf.File named = name.equals("none") ? ZEROS : shelf.find(name);
    return named != null && named.timestampMs() <= round.closedAtMs ? named : null;
  }

  /** The task's newest, unless the Start names one and the run has none of its own yet. */
  private Shelf.@Nullable File inherited(String name, Function<RoundModel, Shelf.File> file) {
    for (RoundModel earlier = round.previous; earlier != null; earlier = earlier.previous) {
      if (file.apply(earlier) != null) {
        return name.isEmpty() || earlier.number >= round.firstOfRun ? file.apply(earlier) : null;
      }
    }
    return null;
  }

  private void checkNorm(Member member) {
    boolean isPublic =
        (round.start.getPrivacy().hasClipNorm() || (round.study != null && isUsable(measuredFrom)))
            && !round.isNoisy()
            && member.getWeight() > 0;
    double norm =
        isPublic
            ? new Arithmetic(round, measuredFrom.tensors().get(Payload.TENSOR), state.tensors())
                .norm(round.members().get(member.getClient()))
            : 0;
    coverage.countIf(isPublic && !round.needsBase(), Situation.CHANGE_MEASURED);
    WHOLE.require(
        member.hasNorm() == isPublic && Math.abs(member.getNorm() - norm) <= 1e-12 * norm,
        round,
        "has the wrong norm of",
        member);
  }

  private void checkResult(Arithmetic arithmetic, int element) {
    Estimate expected = arithmetic.result(element);
    double actual = round.result.tensors().get(Payload.TENSOR)[element];
    double rounding = Math.ulp((float) actual);
    // With the right members, the likeliest cause of a wrong value is a loser that stayed in.
    (round.superseded().isEmpty() ? WHOLE : ONCE)
        .require(expected.admits(actual, rounding), round, "gives", actual, "and not", expected);
    if (!round.rule.isOptimiser() && arithmetic.deviation() > 100 * rounding) {
      coverage.countNoise((actual - expected.value()) / arithmetic.deviation());
    }
    if (round.rule.isOptimiser()) {
      coverage.count(
          Double.isFinite(expected.error()) ? Situation.STEP_CHECKED : Situation.STEP_UNBOUNDED);
    }
  }

  private void checkState(Map<String, Estimate> expected, int element) {
    Map<String, double[]> actual = round.state == null ? Map.of() : round.state.tensors();
    WHOLE.require(actual.keySet().equals(expected.keySet()), round, "keeps", actual.keySet());
    expected.forEach(
        (name, estimate) -> {
          double value = actual.get(name)[element];
          WHOLE.require(estimate.admits(value, 0), round, "has", name, value, "and not", estimate);
        });
  }

  private void countFeatures() {
    coverage.count(round.rule);
    coverage.countIf(round.start.getDeltas(), Situation.DELTAS);
    coverage.countIf(round.start.getReproducible(), Situation.REPRODUCIBLE);
    coverage.countIf(round.start.getTensorRulesCount() > 0, Situation.TENSOR_RULE);
    coverage.countIf(round.start.getPrivacy().hasClipNorm(), Situation.CLIPPED);
    coverage.countIf(round.isNoisy(), Situation.NOISY);
    coverage.countIf(
        round.members().values().stream()
                .map(claim -> claim.payload().compression() == null)
                .distinct()
                .count()
            == 2,
        Situation.COMPRESSED_AMONG_PLAIN);
    coverage.countIf(round.start.getRepeat().hasSample(), Situation.SAMPLED);
    coverage.countIf(round.start.hasAsync(), Situation.ASYNCHRONOUS);
    coverage.countIf(
        round.start.getRule().getBulyan().getMalicious() > 0, Situation.BULYAN_WITH_MALICIOUS);
    coverage.countIf(Shelf.upload(base.sha256()) != null, Situation.BASE_UPLOADED);
    coverage.countIf(
        round.needsBase() && round.start.getBase().isEmpty(), Situation.BASE_INHERITED);
    if (!state.sha256().isEmpty()) {
      coverage.count(Situation.STATE_CARRIED);
      coverage.countIf(round.previous.result == null, Situation.STATE_CARRIED_OVER_ABORT);
    }
  }

  private static String digest(Shelf.@Nullable File file) {
    return file == null ? "" : file.sha256();
  }
}

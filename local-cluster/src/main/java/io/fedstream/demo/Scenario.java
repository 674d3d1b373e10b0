package io.fedstream.demo;

import io.fedstream.demo.Device.Fault;
import io.fedstream.proto.Privacy;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/**
 * What a run shows.
 *
 * @param poisoned how many clients attack. Even 0 replaces the two faulty clients, which gives the
 *     run to compare an attack with.
 * @param rule null for the job's default, the mean
 */
public record Scenario(
    OptionalInt poisoned,
    @Nullable Rule rule,
    boolean isEven,
    boolean isPrivate,
    boolean isAsync,
    boolean isSecure) {
  static final Privacy PRIVACY =
      Privacy.newBuilder().setClipNorm(1).setNoiseMultiplier(1).setDelta(1e-5).build();

  Fault faultOf(int number, int deviceCount) {
    if (poisoned.isPresent() || isPrivate || isAsync || isSecure) {
      return number > deviceCount - poisoned.orElse(0) ? Fault.POISONS : Fault.NONE;
    }
    if (number == deviceCount) {
      return Fault.SENDS_NAN;
    }
    return number == deviceCount - 1 ? Fault.SENDS_TWICE : Fault.NONE;
  }

  void applyTo(Start.Builder start) {
    if (rule != null) {
      start.setRule(rule);
    }
    if (isPrivate) {
      start.setPrivacy(PRIVACY);
    }
  }
}

package io.fedstream.round.sequencer;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.errorprone.annotations.FormatMethod;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.FinalStep;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Recipe;
import io.fedstream.proto.Code;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Start;
import io.fedstream.round.proto.Usage;
import io.fedstream.round.spec.Allowance;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.TensorSpec;
import java.math.BigInteger;
import java.util.List;
import java.util.Locale;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Keeps the open rounds of all tasks within the job's limits. */
record Budget(Limits limits, Usage.Builder used, int partitions) {
  private static final long MAX_RESULT_BYTES = 80L << 30; // Leaves room for the file's header.
  private static final long FEW_CLIENTS = 8;
  private static final long FLOOR_BYTES = 1 << 20;

  /** Returns the bytes that it set aside. */
  long reserve(Start start, RoundSpec spec) {
    Plan plan = spec.plan();
    checkTensors(spec.declarations().inputs());
    if (used.getOpenRounds() >= limits.getOpenRounds()) {
      throw exhausted(
          "%d rounds are open, and the limit is %d", used.getOpenRounds(), limits.getOpenRounds());
    }
    BigInteger needed =
        plan.accumulatorBytes().multiply(BigInteger.valueOf(spec.gathers() ? 0 : partitions));
    long free = limits.getStateBytes() - used.getStateBytes();
    if (needed.compareTo(BigInteger.valueOf(free)) > 0) {
      throw exhausted(
          "the round needs %d bytes of accumulators over %d partitions, but the state budget is"
              + " %d bytes, of which open rounds hold %d",
          needed, partitions, limits.getStateBytes(), used.getStateBytes());
    }
    checkResult("result", spec.aggregation().denseResults());
    spec.aggregation()
        .recipe()
        .ifPresent(recipe -> checkResult("optimiser's state", FinalStep.stateSpecs(recipe)));
    // Unlike sums, finished slices are not copied by a checkpoint, so they count for less.
    long finishing =
        start.hasResolved() && (spec.gathers() || spec.needsBase())
            ? finishingBytes(spec) / 4 * 3
            : 0;
    if (finishing > free) {
      throw exhausted(
          "the round needs %d bytes of state while it is computed, but the state budget is %d"
              + " bytes, of which open rounds hold %d: give the job more heap, or keep its state in"
              + " RocksDB",
          finishing, limits.getStateBytes(), used.getStateBytes());
    }
    long reserved = Math.max(needed.longValueExact(), finishing);
    change(1, reserved);
    return reserved;
  }

  /** The reduced values make way for the result and the optimiser's state. */
  private static long finishingBytes(RoundSpec spec) {
    long reduced =
        spec.plan().outputs().stream().mapToLong(output -> output.spec().byteSize()).sum();
    long finished =
        spec.aggregation().recipe().stream()
            .flatMap(
                recipe ->
                    Stream.concat(
                        recipe.parts().stream().map(Recipe.Part::result),
                        FinalStep.stateSpecs(recipe).stream()))
            .mapToLong(TensorSpec::byteSize)
            .sum();
    return Math.max(reduced, finished);
  }

  /**
   * What writers may make one lane of a new round hold. A lane decides from its own records alone,
   * so it cannot draw on a common pool: each round gets a share of the state budget that shrinks
   * with the number of open rounds, down to a floor that keeps small rounds working. To that comes
   * room for the clients that the Start itself expects.
   */
  long allowance(Start start, RoundSpec spec) {
    double rank = used.getOpenRounds() + 1;
    double ofLane = (double) limits.getStateBytes() / partitions;
    double share =
        Math.max(0.8 * ofLane / (rank * (rank + 1)), Math.min(FLOOR_BYTES, ofLane / rank));
    long clients =
        LongStream.of(
                start.getGoal(), start.getClients(), start.getRosterCount(), spec.minClients())
            .reduce(FEW_CLIENTS, Math::max);
    double updateBytes =
        spec.plan().inputs().stream().mapToDouble(tensor -> (double) tensor.byteSize()).sum();
    return (long) (share + (double) clients * Allowance.ofClient(updateBytes));
  }

  void release(long bytes) {
    change(-1, -bytes);
  }

  static void checkClients(long present, long more, long limit) {
    if (more > limit - present) {
      throw exhausted(
          "the round would have %s clients, and the limit is %d",
          Long.toUnsignedString(present + more), limit);
    }
  }

  /** Readers take no more chunks of a result than of an update. */
  private static void checkResult(String what, List<TensorSpec> tensors) {
    BigInteger bytes =
        tensors.stream()
            .map(
                tensor ->
                    BigInteger.valueOf(tensor.shape().elements())
                        .multiply(BigInteger.valueOf(tensor.dtype().size())))
            .reduce(BigInteger.ZERO, BigInteger::add);
    if (bytes.compareTo(BigInteger.valueOf(MAX_RESULT_BYTES)) > 0) {
      throw exhausted(
          "the %s would have %d bytes, and the limit is %d", what, bytes, MAX_RESULT_BYTES);
    }
  }

  private void checkTensors(List<TensorSpec> tensors) {
    if (tensors.size() > limits.getTensors()) {
      throw exhausted(
          "the round has %d tensors, and the limit is %d", tensors.size(), limits.getTensors());
    }
    for (TensorSpec tensor : tensors) {
      int nameBytes = tensor.name().getBytes(UTF_8).length;
      if (nameBytes > limits.getNameBytes()) {
        throw exhausted(
            "the name of tensor %s has %d bytes, and the limit is %d",
            Text.quote(tensor.name()), nameBytes, limits.getNameBytes());
      }
      if (tensor.shape().rank() > limits.getRank()) {
        throw exhausted(
            "tensor %s has %d dimensions, and the limit is %d",
            Text.quote(tensor.name()), tensor.shape().rank(), limits.getRank());
      }
    }
  }

  private void change(int rounds, long bytes) {
    used.setOpenRounds(used.getOpenRounds() + rounds).setStateBytes(used.getStateBytes() + bytes);
  }

  @FormatMethod
  static FedstreamException exhausted(String format, Object... values) {
    return new FedstreamException(
        Code.RESOURCE_EXHAUSTED, String.format(Locale.ROOT, format, values));
  }
}

package io.fedstream.aggregate.analytics;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.fcp.ArgSpec;
import io.fedstream.fcp.Intrinsic;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.DoubleStream;

/** A private quantile of one value from each client, by Durfee's search over widening buckets. */
record Quantile(Column input, String output, double fraction, Budget spends) implements Part {
  private static final int LINEAR_BUCKETS = 1000;
  private static final double LINEAR_WIDTH = 0.1;
  private static final double LINEAR_END = 100;
  private static final double GROWTH = 1.01;
  private static final double MAX_VALUE = 1e20;
  private static final int LAST_BUCKET = bucket(MAX_VALUE);

  static List<Quantile> ofBundle(Intrinsic bundle, boolean allowNoNoise) {
    if (!bundle.inputs().isEmpty() || !bundle.outputs().isEmpty() || bundle.inner().isEmpty()) {
      throw invalid("it takes one or more inner quantiles, and no inputs or outputs of its own");
    }
    Limits.check("the number of quantiles", bundle.inner().size(), Parts.MAX_COUNT);
    bundle.inner().forEach(inner -> Parts.checkInner(inner, Parts.QUANTILE));
    Arguments arguments = Arguments.positional(bundle, "epsilon", "delta");
    double delta = arguments.number("delta");
    Parameters.check("delta", delta, delta >= 0 && delta < 1, "at least 0 and below 1");
    Budget each =
        Budget.of(arguments.number("epsilon"), 0, allowNoNoise).times(1.0 / bundle.inner().size());
    return bundle.inner().stream().map(inner -> of(inner, each)).toList();
  }

  private static Quantile of(Intrinsic quantile, Budget budget) {
    SumSpec.checkOneToOne(quantile);
    ArgSpec input = quantile.inputs().get(0);
    if (!Set.of(List.<Long>of(), Column.ANY_LENGTH, List.of(1L)).contains(input.dimensions())) {
      throw invalid("a quantile's input has shape [], [-1] or [1], not " + input.dimensions());
    }
    ArgSpec output = quantile.outputs().get(0);
    if (output.dtype() != DType.FLOAT64 || !output.dimensions().isEmpty()) {
      throw invalid(
          String.format(
              "a quantile is a float64 scalar, but %s is %s %s",
              Text.quote(output.name()), output.dtype(), output.dimensions()));
    }
    double fraction = Arguments.positional(quantile, "quantile").number("quantile");
    Parameters.check("the quantile", fraction, fraction > 0 && fraction < 1, "between 0 and 1");
    return new Quantile(Column.of(input), output.name(), fraction, budget);
  }

  @Override
  public List<Column> inputs() {
    return List.of(input);
  }

  @Override
  public void check(Map<String, Tensor> columns) {
    Shape shape = input.in(columns).shape();
    if (shape.elements() != 1) {
      throw input.unfit(Cause.WRONG_SHAPE, "has shape " + shape + ", but a quantile takes [1]");
    }
    input.checkFinite(columns);
  }

  @Override
  public Pass begin(Noise noise, boolean noisyRound) {
    DoubleStream.Builder values = DoubleStream.builder();
    return new Pass() {
      @Override
      public Runnable prepare(Map<String, Tensor> columns) {
        double value = input.in(columns).doubleAt(0);
        return () -> values.add(value);
      }

      @Override
      public Analysis.Outcome finish() {
        double[] sorted = values.build().sorted().toArray();
        double result = spends.isNoisy() ? search(sorted, noise) : exact(sorted);
        return new Analysis.Outcome(
            Map.of(output, Tensor.ofDoubles(Shape.of(), result)), List.of());
      }
    };
  }

  private double exact(double[] sorted) {
    if (sorted.length == 0) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "no client counted, so " + input.label() + " has no exact quantile");
    }
    return sorted[(int) (fraction * sorted.length)];
  }

  private double search(double[] sorted, Noise noise) {
    double scale = 2 / spends.epsilon();
    double target = noise.addLaplace(fraction * sorted.length, scale, 1);
    int count = 0;
    for (int bucket = 0; bucket <= LAST_BUCKET; bucket++) {
      while (count < sorted.length && bucket(sorted[count]) <= bucket) {
        count++;
      }
      if (noise.addLaplace(count, scale, 1) > target) {
        return upperEdge(bucket);
      }
    }
    return upperEdge(LAST_BUCKET + 1);
  }

  private static int bucket(double value) {
    if (value < LINEAR_END) {
      return (int) Math.ceil(Math.max(0, value) / LINEAR_WIDTH);
    }
    double steps = StrictMath.log(Math.min(value, MAX_VALUE) / LINEAR_END) / StrictMath.log(GROWTH);
    return LINEAR_BUCKETS + (int) Math.ceil(steps);
  }

  private static double upperEdge(int bucket) {
    if (bucket < LINEAR_BUCKETS) {
      return LINEAR_WIDTH * bucket;
    }
    return bucket == LAST_BUCKET
        ? MAX_VALUE
        : LINEAR_END * StrictMath.pow(GROWTH, bucket - LINEAR_BUCKETS);
  }
}

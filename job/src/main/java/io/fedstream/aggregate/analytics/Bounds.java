package io.fedstream.aggregate.analytics;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.fcp.Intrinsic;
import io.fedstream.tensor.DType;
import java.util.Arrays;

/** Bounds on the norms of one client's totals. An absent one is infinite. */
record Bounds(double linf, double l1, double l2) {
  static final double NONE = Double.POSITIVE_INFINITY;

  static Bounds of(Intrinsic sum, DType input) {
    Arguments arguments = Arguments.positional(sum, "linfinity_bound", "l1_bound", "l2_bound");
    double linf = bound(arguments, "linfinity_bound");
    if (input.isInteger() && linf < 1) {
      throw invalid("a linfinity_bound of " + linf + " would clamp every integer to 0");
    }
    return new Bounds(
        input.isInteger() ? Math.floor(linf) : input == DType.FLOAT32 ? (float) linf : linf,
        bound(arguments, "l1_bound"),
        bound(arguments, "l2_bound"));
  }

  private static double bound(Arguments arguments, String name) {
    double value = arguments.number(name);
    if (value <= 0) {
      return NONE;
    }
    Parameters.check(
        name, value, value >= 1e-30 && value <= 1e30, "from 1e-30 to 1e30, or 0 or less for none");
    return value;
  }

  Bounds times(double factor) {
    return new Bounds(linf * factor, l1 * factor, l2 * factor);
  }

  /** Takes totals that may have overflowed to infinity. */
  double[] clip(double[] totals) {
    double least = linf == NONE ? -Double.MAX_VALUE : 0;
    double most = Math.min(linf, Double.MAX_VALUE);
    double[] clamped = Arrays.stream(totals).map(v -> Math.max(least, Math.min(most, v))).toArray();
    // Scaling by a power of two is exact, and keeps the norms finite.
    int exponent = Math.getExponent(Arrays.stream(clamped).map(Math::abs).max().orElse(0));
    double[] scaled = Arrays.stream(clamped).map(v -> Math.scalb(v, -exponent)).toArray();
    double sum = 0;
    double squares = 0;
    for (double value : scaled) {
      sum += Math.abs(value);
      squares += value * value;
    }
    double length = StrictMath.sqrt(squares);
    boolean byL1 = l1 / sum <= l2 / length;
    double bound = byL1 ? l1 : l2;
    double norm = byL1 ? sum : length;
    return Math.scalb(norm, exponent) <= bound
        ? clamped
        : Arrays.stream(scaled).map(v -> v * bound / norm).toArray();
  }
}

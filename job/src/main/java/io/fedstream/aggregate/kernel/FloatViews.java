package io.fedstream.aggregate.kernel;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import java.util.function.DoubleBinaryOperator;

/** Floats in another width, or with their infinities taken out or put back. Nothing is stored. */
public final class FloatViews {
  static final int PAGE_ELEMENTS = 1 << 15;

  private FloatViews() {}

  /**
   * An update's values as the rules take them. Whatever may not count is not finite in the view: a
   * value that does not fit, and one that is not the infinity that was declared. The change of an
   * infinite element is 0 or NaN.
   */
  public static Bytes ofUpdate(
      DType from, Bytes content, DType to, Infinities infinities, boolean areChanges) {
    return view(
        from,
        content,
        to,
        infinities,
        (value, infinity) ->
            value == infinity || (areChanges && (value == 0 || Double.isNaN(value)))
                ? 0
                : Double.NaN);
  }

  public static Bytes withoutInfinities(DType dtype, Bytes content, Infinities infinities) {
    return view(dtype, content, dtype, infinities, (value, infinity) -> 0);
  }

  public static Bytes withInfinities(DType dtype, Bytes content, Infinities infinities) {
    return view(dtype, content, dtype, infinities, (value, infinity) -> infinity);
  }

  /** The value of the largest magnitude, or 0. */
  public static double peak(DType dtype, Bytes content) {
    long elements = content.size() / dtype.size();
    double peak = 0;
    for (long first = 0; first < elements; first += PAGE_ELEMENTS) {
      for (double value :
          Doubles.read(dtype, content, first, (int) Math.min(PAGE_ELEMENTS, elements - first))) {
        peak = Math.abs(value) > Math.abs(peak) ? value : peak;
      }
    }
    return peak;
  }

  /** The share of the dtype's range that this value takes. */
  public static double share(DType dtype, double value) {
    return Math.abs(value) / Doubles.largest(dtype);
  }

  private static Bytes view(
      DType from, Bytes content, DType to, Infinities infinities, DoubleBinaryOperator atInfinity) {
    if (from == to && infinities.isEmpty()) {
      return content;
    }
    return Bytes.computed(
        content.size() / from.size() * to.size(),
        PAGE_ELEMENTS * to.size(),
        (page, index) -> {
          long first = (long) index * PAGE_ELEMENTS;
          double[] values = Doubles.read(from, content, first, page.length / to.size());
          infinities.within(
              first,
              values.length,
              (begin, end, infinity) -> {
                for (int i = begin; i < end; i++) {
                  values[i] = atInfinity.applyAsDouble(values[i], infinity);
                }
              });
          Doubles.write(to, values, page);
        });
  }
}

package io.fedstream.aggregate.kernel;

import static io.fedstream.FedstreamException.invalid;

import java.util.Arrays;
import java.util.List;

/** Where a tensor holds infinities, as an attention mask does. Rules see zeros in their place. */
public final class Infinities {
  public static final Infinities NONE = new Infinities(new long[0], new long[0]);

  /** Receives a stretch of infinite elements, counted from the first that was asked for. */
  interface Stretch {
    void accept(int from, int to, double infinity);
  }

  private final long[] ends;

  /** Negative for minus infinity. */
  private final long[] lengths;

  private Infinities(long[] ends, long[] lengths) {
    this.ends = ends;
    this.lengths = lengths;
  }

  /** From pairs of a count of finite elements and a signed count of infinite ones. */
  public static Infinities of(List<Long> counts, long elements) {
    if (counts.isEmpty()) {
      return NONE;
    }
    long[] ends = new long[counts.size() / 2];
    long[] lengths = new long[ends.length];
    boolean isValid = counts.size() % 2 == 0;
    long end = 0;
    for (int i = 0; isValid && i < ends.length; i++) {
      long finite = counts.get(2 * i);
      lengths[i] = counts.get(2 * i + 1);
      isValid =
          finite >= 0
              && finite <= elements
              && lengths[i] != 0
              && lengths[i] >= -elements
              && lengths[i] <= elements;
      end += finite + Math.abs(lengths[i]);
      ends[i] = end;
      isValid &= end <= elements;
    }
    if (!isValid) {
      throw invalid(
          "infinities must be pairs of a count of finite elements and a count of infinite ones,"
              + " within the tensor's "
              + elements
              + " elements");
    }
    return new Infinities(ends, lengths);
  }

  public boolean isEmpty() {
    return ends.length == 0;
  }

  /** The infinity at this element, or 0. */
  public double at(long index) {
    double[] found = {0};
    within(index, 1, (from, to, infinity) -> found[0] = infinity);
    return found[0];
  }

  void within(long first, int count, Stretch receiver) {
    int found = Arrays.binarySearch(ends, first);
    for (int i = found >= 0 ? found + 1 : -found - 1; i < ends.length; i++) {
      long begin = ends[i] - Math.abs(lengths[i]);
      if (begin >= first + count) {
        return;
      }
      receiver.accept(
          (int) Math.max(0, begin - first),
          (int) Math.min(count, ends[i] - first),
          Math.copySign(Double.POSITIVE_INFINITY, (double) lengths[i]));
    }
  }
}

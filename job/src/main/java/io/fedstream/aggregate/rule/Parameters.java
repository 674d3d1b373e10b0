package io.fedstream.aggregate.rule;

import io.fedstream.FedstreamException;

/** Checks the numbers in a Start. NaN fails every check. */
public final class Parameters {
  private Parameters() {}

  public static double between(String field, double value, double least, double most) {
    return check(
        field,
        value,
        value >= least && value <= most,
        "from " + plain(least) + " to " + plain(most));
  }

  public static double positive(String field, double value) {
    return check(field, value, value > 0 && Double.isFinite(value), "a finite number above 0");
  }

  /** From 0, and below the bound. */
  public static double below(String field, double value, double bound) {
    return check(field, value, value >= 0 && value < bound, "at least 0 and below " + plain(bound));
  }

  public static double check(String field, double value, boolean holds, String demand) {
    if (!holds) {
      throw FedstreamException.invalid(field + " must be " + demand + ", but is " + plain(value));
    }
    return value;
  }

  private static String plain(double value) {
    return Double.toString(value).replaceFirst("\\.0($|E)", "$1").replace('E', 'e');
  }
}

package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** Reads weights as people type them. Whether a number is a valid weight is the job's to judge. */
public final class Weights {
  private Weights() {}

  public static List<Double> parseList(String text) {
    return Arrays.stream(text.split(",", -1)).map(Weights::parse).toList();
  }

  static double parse(String text) {
    return parse("the weight", text);
  }

  /** The same for any number, which {@code what} names in the error. */
  static double parse(String what, String text) {
    return switch (text.strip().toLowerCase(Locale.ROOT)) {
      case "nan" -> Double.NaN;
      case "inf", "+inf", "infinity", "+infinity" -> Double.POSITIVE_INFINITY;
      case "-inf", "-infinity" -> Double.NEGATIVE_INFINITY;
      default -> parseDecimal(what, text);
    };
  }

  // Double.parseDouble would also take Java's own spellings, such as 3d and 1f.
  private static double parseDecimal(String what, String text) {
    try {
      return new BigDecimal(text.strip()).doubleValue();
    } catch (NumberFormatException e) {
      throw FedstreamException.invalid(what + " " + Text.quote(text) + " is not a number");
    }
  }
}

package io.fedstream.aggregate.rule;

import java.util.Arrays;
import java.util.stream.IntStream;

/** The squared distances between all pairs of updates, from exact differences in float64. */
public final class Distances {
  private final double[][] toEarlier;

  public Distances(int size) {
    toEarlier = new double[size][];
    Arrays.setAll(toEarlier, double[]::new);
  }

  int size() {
    return toEarlier.length;
  }

  /** Takes in the first {@code count} values of each client's row. */
  public void add(double[][] rows, int count) {
    for (int a = 0; a < rows.length; a++) {
      for (int b = 0; b < a; b++) {
        toEarlier[a][b] += squared(rows[a], rows[b], count);
      }
    }
  }

  /** Four sums at a time, since each addition waits for the one before it. */
  private static double squared(double[] x, double[] y, int count) {
    double first = 0;
    double second = 0;
    double third = 0;
    double fourth = 0;
    int i = 0;
    for (; i + 4 <= count; i += 4) {
      first += square(x[i] - y[i]);
      second += square(x[i + 1] - y[i + 1]);
      third += square(x[i + 2] - y[i + 2]);
      fourth += square(x[i + 3] - y[i + 3]);
    }
    for (; i < count; i++) {
      first += square(x[i] - y[i]);
    }
    return (first + second) + (third + fourth);
  }

  private static double square(double value) {
    return value * value;
  }

  double sumOfSmallest(int client, int count) {
    return IntStream.range(0, size())
        .filter(other -> other != client)
        .mapToDouble(other -> toEarlier[Math.max(client, other)][Math.min(client, other)])
        .sorted()
        .limit(count)
        .reduce(0, Double::sum);
  }
}

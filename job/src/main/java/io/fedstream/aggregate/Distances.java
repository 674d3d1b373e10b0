package io.fedstream.aggregate;

import io.fedstream.aggregate.rule.Selector;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * The squared distances from some members to all, from exact differences in float64.
 *
 * <p>The order of additions is part of a round's bytes: a run is cut into stretches of 512 values,
 * each stretch is added up in four interleaved sums, and those go into the distance in order. So
 * the work is divided by members, and never by slices.
 */
public final class Distances {
  private static final int WIDTH = 512;
  private static final int SUMS = 4;

  /** A stretch of this many members fits a core's cache. */
  private static final int TILE = 128;

  /** One stretch of the own members against one tile of all. */
  public record Unit(Window.Piece piece, int done, int firstOther) {}

  private final int firstOwn;
  private final double[][] rows;
  private final double[][] ownValues;
  private final double[][] tileByElement = new double[WIDTH][TILE];
  private final double[][] sums = new double[SUMS][TILE];
  private final double[] otherValues = new double[WIDTH];

  /** {@code rows} holds the distances so far, of the members from {@code firstOwn} on. */
  public Distances(int firstOwn, double[][] rows) {
    this.firstOwn = firstOwn;
    this.rows = rows;
    this.ownValues = new double[rows.length][WIDTH];
  }

  /** To be added in this order. */
  public static List<Unit> units(Window window, int slice, int members) {
    List<Unit> units = new ArrayList<>();
    for (Window.Piece piece : window.pieces(slice)) {
      boolean counts = piece.stored().isFloat() && piece.rule() instanceof Selector;
      for (int done = 0; counts && done < piece.run().elements(); done += WIDTH) {
        for (int other = 0; other < members; other += TILE) {
          units.add(new Unit(piece, done, other));
        }
      }
    }
    return units;
  }

  /** Returns how many differences it took. */
  public long add(Unit unit, List<Window.Values> members) {
    int count = Math.min(WIDTH, unit.piece().run().elements() - unit.done());
    int others = Math.min(TILE, members.size() - unit.firstOther());
    for (int own = 0; unit.firstOther() == 0 && own < rows.length; own++) {
      unit.piece().read(members.get(firstOwn + own), unit.done(), count, ownValues[own]);
    }
    for (int other = 0; other < others; other++) {
      unit.piece().read(members.get(unit.firstOther() + other), unit.done(), count, otherValues);
      for (int i = 0; i < count; i++) {
        tileByElement[i][other] = otherValues[i];
      }
    }
    for (int own = 0; own < rows.length; own++) {
      addUp(ownValues[own], count, others);
      for (int other = 0; other < others; other++) {
        rows[own][unit.firstOther() + other] +=
            (sums[0][other] + sums[1][other]) + (sums[2][other] + sums[3][other]);
      }
    }
    return (long) rows.length * others * count;
  }

  /** The sum of an own member's distances to its nearest neighbours. It reorders that row. */
  public double score(int own, int neighbours) {
    Arrays.sort(rows[own]);
    // The first is the distance to itself.
    return Arrays.stream(rows[own], 0, neighbours + 1).reduce(0, Double::sum);
  }

  private void addUp(double[] x, int count, int others) {
    int whole = count - count % SUMS;
    for (int sum = 0; sum < SUMS; sum++) {
      Arrays.fill(sums[sum], 0, others, 0);
      int i = sum;
      for (; i + 3 * SUMS < whole; i += 4 * SUMS) {
        addFour(x, i, sums[sum], others);
      }
      for (; i < whole; i += SUMS) {
        addOne(x[i], tileByElement[i], sums[sum], others);
      }
    }
    for (int i = whole; i < count; i++) {
      addOne(x[i], tileByElement[i], sums[0], others);
    }
  }

  /** These loops run across members, whose sums are independent, so the JIT vectorises them. */
  private void addFour(double[] x, int i, double[] sum, int others) {
    double x0 = x[i];
    double x1 = x[i + SUMS];
    double x2 = x[i + 2 * SUMS];
    double x3 = x[i + 3 * SUMS];
    double[] y0 = tileByElement[i];
    double[] y1 = tileByElement[i + SUMS];
    double[] y2 = tileByElement[i + 2 * SUMS];
    double[] y3 = tileByElement[i + 3 * SUMS];
    for (int k = 0; k < others; k++) {
      sum[k] =
          sum[k]
              + square(x0 - y0[k])
              + square(x1 - y1[k])
              + square(x2 - y2[k])
              + square(x3 - y3[k]);
    }
  }

  private static void addOne(double x, double[] y, double[] sum, int others) {
    for (int k = 0; k < others; k++) {
      sum[k] += square(x - y[k]);
    }
  }

  private static double square(double value) {
    return value * value;
  }
}

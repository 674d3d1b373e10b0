package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.aggregate.kernel.Integers;
import io.fedstream.aggregate.rule.OrderStatistic;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;

/** Sorts every client's values of each element, for an {@link OrderStatistic}. */
final class Columns {
  /** Rows this short keep the values of a few dozen clients in a core's cache. */
  private static final int WIDTH = 512;

  private static final double DOWNSCALE = 0x1p-64;

  private final List<Window.Values> clients;
  private final double[][] rows;

  /** In place of the rows for float32, which then needs no conversion and half the registers. */
  private final float[][] narrowRows;

  private boolean isNarrow;

  private final boolean exactMeans;

  Columns(List<Window.Values> clients, int widestRun, boolean exactMeans) {
    this.exactMeans = exactMeans;
    this.clients = clients;
    this.rows = new double[clients.size()][Math.min(WIDTH, widestRun)];
    this.narrowRows = new float[clients.size()][rows[0].length];
  }

  void reduce(Window.Piece piece, OrderStatistic rule, ByteBuffer out) {
    Slice.Run run = piece.run();
    if (!run.from().isFloat()) {
      reduceIntegers(run, piece.offset(), rule, out);
      return;
    }
    int kept = rule.kept(rows.length);
    isNarrow = run.from() == DType.FLOAT32;
    for (int done = 0; done < run.elements(); done += rows[0].length) {
      int count = Math.min(rows[0].length, run.elements() - done);
      for (int client = 0; client < rows.length; client++) {
        if (isNarrow) {
          ByteBuffer.wrap(
                  clients.get(client).bytes(),
                  piece.offset() + done * Float.BYTES,
                  count * Float.BYTES)
              .order(ByteOrder.LITTLE_ENDIAN)
              .asFloatBuffer()
              .get(narrowRows[client], 0, count);
        } else {
          piece.read(clients.get(client), done, count, rows[client]);
        }
      }
      sortEachColumn(count);
      for (int i = 0; i < count; i++) {
        int column = i;
        Floats.put(
            run.to(),
            mean(column, rule.firstKept(rows.length, rank -> value(rank, column)), kept),
            out);
      }
    }
  }

  private double value(int rank, int column) {
    return isNarrow ? narrowRows[rank][column] : rows[rank][column];
  }

  /** Batcher's merge exchange. It never branches on a value, so whole rows go through SIMD. */
  private void sortEachColumn(int count) {
    int top = Integer.highestOneBit(rows.length - 1);
    for (int p = top; p > 0; p >>= 1) {
      exchangeAll(p, 0, p, count);
      for (int q = top; q > p; q >>= 1) {
        exchangeAll(p, p, q - p, count);
      }
    }
  }

  private void exchangeAll(int mask, int wanted, int gap, int count) {
    for (int i = 0; i + gap < rows.length; i++) {
      if ((i & mask) != wanted) {
        continue;
      }
      if (isNarrow) {
        exchange(narrowRows[i], narrowRows[i + gap], count);
      } else {
        exchange(rows[i], rows[i + gap], count);
      }
    }
  }

  private static void exchange(double[] low, double[] high, int count) {
    for (int i = 0; i < count; i++) {
      double a = low[i];
      double b = high[i];
      low[i] = Math.min(a, b);
      high[i] = Math.max(a, b);
    }
  }

  private static void exchange(float[] low, float[] high, int count) {
    for (int i = 0; i < count; i++) {
      float a = low[i];
      float b = high[i];
      low[i] = Math.min(a, b);
      high[i] = Math.max(a, b);
    }
  }

  private double mean(int column, int first, int kept) {
    if (exactMeans && Double.compare(value(first, column), value(first + kept - 1, column)) == 0) {
      return value(first, column);
    }
    double mean = sum(column, first, kept, 1) / kept;
    return Double.isFinite(mean)
        ? mean
        : Doubles.clamp(sum(column, first, kept, DOWNSCALE) / kept / DOWNSCALE, Double.MAX_VALUE);
  }

  private double sum(int column, int first, int kept, double scale) {
    double sum = 0;
    for (int rank = first; rank < first + kept; rank++) {
      sum += scale * value(rank, column);
    }
    return sum;
  }

  /** Exact, and rounded half to even. A float64 would lose the low bits of a 64-bit integer. */
  private void reduceIntegers(Slice.Run run, int offset, OrderStatistic rule, ByteBuffer out) {
    DType dtype = run.from();
    long toSigned = dtype == DType.UINT64 ? Long.MIN_VALUE : 0;
    List<long[]> values =
        clients.stream()
            .map(client -> Integers.read(dtype, client.bytes(), offset, run.elements()))
            .toList();
    int kept = rule.kept(clients.size());
    long[] sorted = new long[clients.size()];
    for (int i = 0; i < run.elements(); i++) {
      int column = i;
      Arrays.setAll(sorted, client -> values.get(client)[column] ^ toSigned);
      Arrays.sort(sorted);
      long middle = sorted[sorted.length / 2];
      int first =
          rule.firstKept(
              sorted.length,
              rank ->
                  BigDecimal.valueOf(sorted[rank])
                      .subtract(BigDecimal.valueOf(middle))
                      .doubleValue());
      BigDecimal sum = BigDecimal.ZERO;
      for (int rank = first; rank < first + kept; rank++) {
        sum = sum.add(BigDecimal.valueOf(sorted[rank]));
      }
      Integers.write(
          dtype, Integers.quotient(DType.INT64, sum, BigDecimal.valueOf(kept)) ^ toSigned, out);
    }
  }
}

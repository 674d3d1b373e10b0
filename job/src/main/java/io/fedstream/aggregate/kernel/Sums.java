package io.fedstream.aggregate.kernel;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * The accumulators of one slice. Kernels write straight into the arrays.
 *
 * <pre>
 * int32 r | int32 n | r float64 | n int64        all little-endian
 * </pre>
 */
public final class Sums {
  private static final int HEADER_BYTES = 2 * Integer.BYTES;

  public final double[] reals;
  public final long[] integers;

  public Sums(double[] reals, long[] integers) {
    this.reals = reals;
    this.integers = integers;
  }

  public static Sums fromBytes(ByteBuffer bytes) {
    ByteBuffer in = bytes.slice().order(ByteOrder.LITTLE_ENDIAN);
    Sums sums = new Sums(new double[in.getInt()], new long[in.getInt()]);
    in.asDoubleBuffer().get(sums.reals);
    in.position(HEADER_BYTES + Double.BYTES * sums.reals.length).asLongBuffer().get(sums.integers);
    return sums;
  }

  public byte[] toBytes() {
    ByteBuffer out =
        ByteBuffer.allocate(HEADER_BYTES + Long.BYTES * (reals.length + integers.length))
            .order(ByteOrder.LITTLE_ENDIAN)
            .putInt(reals.length)
            .putInt(integers.length);
    out.asDoubleBuffer().put(reals);
    out.position(HEADER_BYTES + Double.BYTES * reals.length).asLongBuffer().put(integers);
    return out.array();
  }

  public Sums copy() {
    return new Sums(reals.clone(), integers.clone());
  }
}

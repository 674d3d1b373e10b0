package io.fedstream.tensor;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Where a tensor holds infinities, as a Start declares them: pairs of a count of finite elements
 * and a count of infinite ones, which is negative for minus infinity.
 */
public final class Infinities {
  private static final int BLOCK_BYTES = 1 << 16;

  private final List<Long> runs = new ArrayList<>();
  private long end;

  private Infinities() {}

  public static List<Long> of(Tensor tensor) {
    DType dtype = tensor.dtype();
    Infinities found = new Infinities();
    long exponents = exponents(dtype);
    long size = exponents == 0 ? 0 : tensor.content().size();
    for (long from = 0; from < size; from += BLOCK_BYTES) {
      byte[] bytes = tensor.content().slice(from, Math.min(BLOCK_BYTES, size - from)).toArray();
      ByteBuffer block = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
      skipFinite(block, exponents);
      for (long at = (from + block.position()) / dtype.size(); block.hasRemaining(); at++) {
        double value = Floats.next(dtype, block);
        if (Double.isInfinite(value)) {
          found.add(at, value < 0 ? -1 : 1);
        }
      }
    }
    return List.copyOf(found.runs);
  }

  /** The infinities that at least {@code quorum} of the tensors, a majority, have in one place. */
  public static List<Long> sharedBy(int quorum, List<List<Long>> tensors) {
    // From each place on, how many more tensors have minus and plus infinity.
    Map<Long, int[]> changes = new TreeMap<>();
    for (List<Long> runs : tensors) {
      long at = 0;
      for (int i = 0; i < runs.size(); i += 2) {
        int sign = runs.get(i + 1) < 0 ? 0 : 1;
        at += runs.get(i);
        changes.computeIfAbsent(at, unused -> new int[2])[sign]++;
        at += Math.abs(runs.get(i + 1));
        changes.computeIfAbsent(at, unused -> new int[2])[sign]--;
      }
    }
    Infinities shared = new Infinities();
    long from = 0;
    int minus = 0;
    int plus = 0;
    for (Map.Entry<Long, int[]> change : changes.entrySet()) {
      if (Math.max(minus, plus) >= quorum) {
        shared.add(from, (change.getKey() - from) * (minus > plus ? -1 : 1));
      }
      from = change.getKey();
      minus += change.getValue()[0];
      plus += change.getValue()[1];
    }
    return List.copyOf(shared.runs);
  }

  /** The exponent bits of eight bytes of elements, or 0 if the dtype has no infinity. */
  private static long exponents(DType dtype) {
    return switch (dtype) {
      case FLOAT8_E5M2 -> 0x7c7c_7c7c_7c7c_7c7cL;
      case FLOAT16 -> 0x7c00_7c00_7c00_7c00L;
      case BFLOAT16 -> 0x7f80_7f80_7f80_7f80L;
      case FLOAT32 -> 0x7f80_0000_7f80_0000L;
      case FLOAT64 -> 0x7ff0_0000_0000_0000L;
      default -> 0;
    };
  }

  /** Adding one to an exponent of all ones carries into the sign bit. */
  private static void skipFinite(ByteBuffer block, long exponents) {
    long ones = exponents & ~(exponents << 1);
    int at = 0;
    while (at + Long.BYTES <= block.limit()
        && (((block.getLong(at) & exponents) + ones) & ~exponents) == 0) {
      at += Long.BYTES;
    }
    block.position(at);
  }

  private void add(long at, long count) {
    int last = runs.size() - 1;
    if (last > 0 && at == end && (runs.get(last) < 0) == (count < 0)) {
      runs.set(last, runs.get(last) + count);
    } else {
      Limits.checkRoom("runs of infinities in a tensor", runs.size() / 2, Limits.MAX_INFINITE_RUNS);
      runs.add(at - end);
      runs.add(count);
    }
    end = at + Math.abs(count);
  }
}

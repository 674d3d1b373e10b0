package io.fedstream.aggregate.kernel;

import static io.fedstream.wire.CompressedForm.Int8.BLOCK;

import io.fedstream.proto.Cause;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import java.util.Optional;
import java.util.stream.IntStream;

/** Each change is a signed byte times its block's scale. */
record Int8Change(Bytes values, Bytes scales) implements CompressedChange {
  /** A lookup is quicker than a conversion, whose result waits for the register's last. */
  private static final double[] LEVELS =
      IntStream.range(0, 256).mapToDouble(bits -> (byte) bits).toArray();

  @Override
  public long elements() {
    return values.size();
  }

  @Override
  public Optional<Fault> fault(double largest) {
    double most = largest / -Byte.MIN_VALUE;
    long blocks = scales.size() / Float.BYTES;
    for (long first = 0; first < blocks; first += FloatViews.PAGE_ELEMENTS) {
      double[] page =
          Doubles.read(
              DType.FLOAT32,
              scales,
              first,
              (int) Math.min(FloatViews.PAGE_ELEMENTS, blocks - first));
      for (int i = 0; i < page.length; i++) {
        if (!(page[i] >= 0 && page[i] <= most)) {
          return Optional.of(
              new Fault(
                  Cause.BAD_SCALE,
                  "has a scale in block "
                      + (first + i)
                      + " that is not from 0 to "
                      + (float) most));
        }
      }
    }
    return Optional.empty();
  }

  @Override
  public void addTo(long first, int count, double factor, double[] sums, int at) {
    long firstBlock = first / BLOCK;
    int skipped = (int) (first % BLOCK);
    double[] byBlock =
        Doubles.read(DType.FLOAT32, scales, firstBlock, (skipped + count + BLOCK - 1) / BLOCK);
    ElementRuns.visit(
        values,
        1,
        first,
        count,
        (array, offset, length, before) -> {
          for (int done = 0; done < length; ) {
            int place = skipped + (int) before + done;
            int some = Math.min(length - done, BLOCK - place % BLOCK);
            add(
                array,
                offset + done,
                some,
                factor * byBlock[place / BLOCK],
                sums,
                at + (int) before + done);
            done += some;
          }
        });
  }

  private static void add(byte[] levels, int from, int count, double step, double[] sums, int at) {
    for (int i = 0; i < count; i++) {
      sums[at + i] += step * LEVELS[levels[from + i] & 0xff];
    }
  }
}

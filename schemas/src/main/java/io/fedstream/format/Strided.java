package io.fedstream.format;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.TensorSpec;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/**
 * Copies an array with any strides into row-major order. Its bytes may be costly to load and too
 * many to hold, so they are read once, in order, and sorted into one pile for each page of the
 * result.
 */
public final class Strided {
  private static final int PAGE = 1 << 22;
  private static final int READ_BYTES = 1 << 16;

  /** What the piles hold together before they are spooled. */
  private static final int BUFFER_BYTES = 16 << 20;

  /** The steps are in bytes. */
  private record Axis(long size, long sourceStep, long targetStep) {}

  private final Axis[] axes; // In the order in which they vary in the source, fastest first.
  private final long[] index;
  private final int width;
  private final long size;
  private long source;
  private long target;

  /** The strides count elements. They are not negative, and stay within the stored bytes. */
  public Strided(TensorSpec spec, List<Long> strides) {
    this.width = spec.dtype().size();
    this.size = spec.byteSize();
    List<Axis> varying = new ArrayList<>();
    long step = width;
    for (int axis = strides.size() - 1; axis >= 0 && size > 0; axis--) {
      long length = spec.shape().dimensions().get(axis);
      if (length > 1) {
        varying.add(new Axis(length, strides.get(axis) * width, step));
      }
      step *= length;
    }
    varying.sort(Comparator.comparingLong(Axis::sourceStep));
    this.axes = varying.toArray(Axis[]::new);
    this.index = new long[axes.length];
  }

  /** An array whose first index varies fastest. */
  public static Strided columnMajor(TensorSpec spec) {
    List<Long> strides = new ArrayList<>();
    long stride = 1;
    for (long length : spec.shape().dimensions()) {
      strides.add(stride);
      stride *= length;
    }
    return new Strided(spec, strides);
  }

  public boolean isRowMajor() {
    return Arrays.stream(axes).allMatch(axis -> axis.sourceStep() == axis.targetStep());
  }

  /** Call it once. An array that is row-major already is not copied. */
  public Bytes toRowMajor(Bytes stored, Spool spool) {
    if (isRowMajor()) {
      return stored.slice(0, size);
    }
    List<Spool.Block> pages = new ArrayList<>();
    for (Pile pile : sort(stored, spool)) {
      pages.add(spool.add(pile.toPage((int) Math.min(PAGE, size - (long) pages.size() * PAGE))));
    }
    return Spool.join(pages);
  }

  /** Whether reading goes back, as over windows that overlap. The stored bytes are then held. */
  public boolean overlaps() {
    long reach = 0;
    for (Axis axis : axes) {
      if (axis.sourceStep() < reach) {
        return true;
      }
      reach += axis.sourceStep() * (axis.size() - 1);
    }
    return false;
  }

  private Pile[] sort(Bytes stored, Spool spool) {
    Pile[] piles = new Pile[(int) ((size + PAGE - 1) / PAGE)];
    long room = Math.min(size, Math.max(4096, Math.min(READ_BYTES, BUFFER_BYTES / piles.length)));
    Arrays.setAll(piles, unused -> new Pile(spool, width, (int) room / width));
    long readBytes = overlaps() ? stored.size() : READ_BYTES;
    byte[] run = {};
    long from = 0;
    for (long done = 0; done < size; done += width) {
      if (source >= from + run.length) {
        from = source;
        run = stored.slice(from, Math.min(readBytes, stored.size() - from)).toArray();
      }
      piles[(int) (target / PAGE)].add((int) (target % PAGE), run, (int) (source - from));
      advance();
    }
    return piles;
  }

  private void advance() {
    for (int i = 0; i < axes.length; i++) {
      Axis axis = axes[i];
      source += axis.sourceStep();
      target += axis.targetStep();
      if (++index[i] < axis.size()) {
        return;
      }
      source -= axis.sourceStep() * axis.size();
      target -= axis.targetStep() * axis.size();
      index[i] = 0;
    }
  }

  /** The elements of one page, each after its place in it. */
  private static final class Pile {
    private final List<Spool.Block> blocks = new ArrayList<>();
    private final Spool spool;
    private final int width;
    private final ByteBuffer buffer;

    Pile(Spool spool, int width, int buffered) {
      this.spool = spool;
      this.width = width;
      this.buffer = ByteBuffer.allocate(buffered * (Integer.BYTES + width));
    }

    void add(int place, byte[] source, int offset) {
      if (!buffer.putInt(place).put(source, offset, width).hasRemaining()) {
        flush();
      }
    }

    private void flush() {
      blocks.add(spool.add(Arrays.copyOf(buffer.array(), buffer.position())));
      buffer.clear();
    }

    byte[] toPage(int length) {
      flush();
      byte[] page = new byte[length];
      for (Spool.Block block : blocks) {
        for (ByteBuffer in = ByteBuffer.wrap(block.read()); in.hasRemaining(); ) {
          in.get(page, in.getInt(), width);
        }
        block.free();
      }
      blocks.clear();
      return page;
    }
  }
}

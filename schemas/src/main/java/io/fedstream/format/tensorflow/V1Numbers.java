package io.fedstream.format.tensorflow;

import io.fedstream.format.Range;
import io.fedstream.format.Specs;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.List;

/**
 * Decodes a list of numbers in {@link V1Values}, a page at a time. One reading counts them and
 * notes where each page begins.
 */
final class V1Numbers {
  /** A multiple of every element size, so that no element lies in two pages. */
  static final int PAGE = 1 << 18;

  private final TensorSpec tensor;
  private final Bytes message;

  /** For each page, what is left of the run that holds its first value. */
  private final List<Range> pageStarts = new ArrayList<>();

  private long size;

  private V1Numbers(TensorSpec tensor, Bytes message) {
    this.tensor = tensor;
    this.message = message;
  }

  static Bytes decodeFloats(TensorSpec tensor, long elements, Bytes message) {
    V1Numbers floats = new V1Numbers(tensor, message);
    Range lastRun = new Range(0, 0);
    for (V1Values.Runs runs = new V1Values.Runs(tensor, message); runs.next(); ) {
      lastRun = Range.of(runs.current());
      floats.countBytes(lastRun);
    }
    floats.checkCount(elements);
    return lastRun.length() == floats.size
        ? lastRun.in(message)
        : Bytes.computed(floats.size, PAGE, floats::copy);
  }

  static Bytes decodeVarints(TensorSpec tensor, long elements, Bytes message) {
    V1Numbers numbers = new V1Numbers(tensor, message);
    for (V1Values.Runs runs = new V1Values.Runs(tensor, message); runs.next(); ) {
      numbers.countVarints(runs.current());
    }
    numbers.checkCount(elements);
    return Bytes.computed(numbers.size, PAGE, numbers::convert);
  }

  private void countBytes(Range run) {
    for (long at = Math.floorMod(-size, PAGE); at < run.length(); at += PAGE) {
      pageStarts.add(new Range(run.offset() + at, run.length() - at));
    }
    size += run.length();
  }

  private void countVarints(ByteReader run) {
    for (int width = tensor.dtype().size(); run.hasRemaining(); size += width) {
      if (size % PAGE == 0) {
        pageStarts.add(Range.of(run));
      }
      run.varint();
    }
  }

  private void checkCount(long elements) {
    if (size % tensor.dtype().size() != 0) {
      throw V1Format.damaged(Specs.label(tensor.name()) + " ends inside a value");
    }
    V1Values.checkCount(tensor, size / tensor.dtype().size(), elements);
  }

  private void copy(byte[] page, int index) {
    Cursor cursor = new Cursor(pageStarts.get(index));
    for (int at = 0; at < page.length; ) {
      ByteReader run = cursor.unfinishedRun();
      int count = (int) Math.min(run.remaining(), page.length - at);
      run.take(count, "a value").rest().copyTo(0, page, at, count);
      at += count;
    }
  }

  private void convert(byte[] page, int index) {
    int width = tensor.dtype().size();
    boolean isBool = tensor.dtype() == DType.BOOL;
    Cursor cursor = new Cursor(pageStarts.get(index));
    for (int at = 0; at < page.length; at += width) {
      long number = cursor.unfinishedRun().varint();
      long bits = isBool && number != 0 ? 1 : number;
      for (int i = 0; i < width; i++) {
        page[at + i] = (byte) (bits >>> (Byte.SIZE * i));
      }
    }
  }

  private final class Cursor {
    private final V1Values.Runs later;
    private ByteReader run;

    Cursor(Range start) {
      run = V1Table.reader(start.in(message));
      later = new V1Values.Runs(tensor, message.slice(start.end(), message.size() - start.end()));
    }

    ByteReader unfinishedRun() {
      while (!run.hasRemaining()) {
        if (!later.next()) {
          throw V1Format.damaged("it changed while it was being read");
        }
        run = later.current();
      }
      return run;
    }
  }
}

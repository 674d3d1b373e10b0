package io.fedstream.format.tensorflow;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.format.Specs;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.StringContent;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Puts a sliced tensor together, one window of its elements at a time. Nothing is allocated until
 * the slices have shown that many values.
 */
final class V1Assembly {
  private record Part(V1Slice slice, Shape shape, Bytes content, long first, long last) {}

  private interface RowAction {
    void place(long indexInPart, int indexInWindow, int length);
  }

  private final TensorSpec tensor;
  private final List<Part> parts = new ArrayList<>();
  private final Set<String> seen = new HashSet<>();
  private long elements;

  V1Assembly(TensorSpec tensor) {
    this.tensor = tensor;
  }

  void add(V1Slice slice, Bytes values) {
    Shape shape = slice.shapeIn(tensor);
    elements += shape.elements();
    if (!seen.add(slice.id("")) || elements > tensor.shape().elements()) {
      throw overlap();
    }
    if (shape.elements() > 0) {
      Bytes content = V1Values.decode(tensor, shape.elements(), values);
      long first = slice.indexInWhole(0, shape, tensor.shape());
      long last = slice.indexInWhole(shape.elements() - 1, shape, tensor.shape());
      parts.add(new Part(slice, shape, content, first, last));
    }
  }

  Bytes content() {
    if (elements < tensor.shape().elements()) {
      throw V1Format.damaged(
          String.format(
              "a slice of %s is missing: the others cover %s of its %s elements",
              Specs.label(tensor.name()), elements, tensor.shape().elements()));
    }
    if (parts.size() == 1) {
      return parts.get(0).content();
    }
    return tensor.dtype() == DType.STRING ? joinStrings() : joinNumbers();
  }

  private Bytes joinNumbers() {
    int width = tensor.dtype().size();
    int window = V1Numbers.PAGE / width;
    for (long start = 0; start < elements; start += window) {
      checkNoOverlap(start, (int) Math.min(window, elements - start));
    }
    return Bytes.computed(
        tensor.byteSize(),
        V1Numbers.PAGE,
        (page, index) -> {
          for (Part part : parts) {
            forEachRow(
                part,
                (long) index * window,
                page.length / width,
                (from, to, length) ->
                    part.content().copyTo(from * width, page, to * width, length * width));
          }
        });
  }

  private Bytes joinStrings() {
    StringContent.checkCount(elements);
    checkNoOverlap(0, (int) elements);
    List<ByteString> whole = Arrays.asList(new ByteString[(int) elements]);
    for (Part part : parts) {
      List<ByteString> strings = StringContent.split(part.content(), part.shape().elements());
      forEachRow(
          part,
          0,
          whole.size(),
          (from, to, length) ->
              Collections.copy(
                  whole.subList(to, to + length),
                  strings.subList((int) from, (int) from + length)));
    }
    return StringContent.join(whole);
  }

  /** The slices have as many elements as the tensor, so a gap means an overlap somewhere. */
  private void checkNoOverlap(long start, int count) {
    BitSet filled = new BitSet(count);
    for (Part part : parts) {
      forEachRow(part, start, count, (from, to, length) -> filled.set(to, to + length));
    }
    if (filled.cardinality() < count) {
      throw overlap();
    }
  }

  /** Visits what lies of the part's rows within {@code count} elements from {@code start}. */
  private void forEachRow(Part part, long start, int count, RowAction action) {
    if (part.last() < start || part.first() >= start + count) {
      return;
    }
    long rowLength = part.shape().dimensions().get(part.shape().rank() - 1);
    for (long from = firstAtOrAfter(start, part); from < part.shape().elements(); ) {
      long to = indexInWhole(from, part) - start;
      if (to >= count) {
        return;
      }
      int length = (int) Math.min(rowLength - from % rowLength, count - to);
      action.place(from, (int) to, length);
      from += length;
    }
  }

  private long firstAtOrAfter(long start, Part part) {
    long low = 0;
    for (long high = part.first() >= start ? 0 : part.shape().elements(); low < high; ) {
      long middle = (low + high) >>> 1;
      if (indexInWhole(middle, part) < start) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  private long indexInWhole(long element, Part part) {
    return part.slice().indexInWhole(element, part.shape(), tensor.shape());
  }

  private FedstreamException overlap() {
    return V1Format.damaged(
        "slices of " + Specs.label(tensor.name()) + " overlap, or it was saved twice");
  }
}

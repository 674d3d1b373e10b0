package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.format.FieldReader;
import io.fedstream.format.Framing;
import io.fedstream.format.Specs;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A rectangular part of a tensor, row-major within itself.
 *
 * <pre>
 * TensorSliceProto { 1 extent: repeated { 1 start, 2 length, absent for a whole dimension } }
 * </pre>
 */
record V1Slice(List<Extent> extents) {
  private static final int EXTENT = 1;
  private static final int START = 1;
  private static final int LENGTH = 2;
  private static final long WHOLE = -1;

  record Extent(long start, long length) {}

  static V1Slice read(FieldReader slice) {
    List<Extent> extents = new ArrayList<>();
    while (slice.next(EXTENT)) {
      Limits.checkRoom("dimensions in a tensor", extents.size(), Limits.MAX_RANK);
      extents.add(readExtent(slice.message()));
    }
    return new V1Slice(extents);
  }

  private static Extent readExtent(FieldReader extent) {
    long start = 0;
    long length = WHOLE;
    while (extent.next()) {
      if (extent.isVarint(START)) {
        start = extent.varint();
      } else if (extent.isVarint(LENGTH)) {
        length = extent.varint();
      }
    }
    return new Extent(start, length);
  }

  /** The message for all of a tensor. */
  static Framing whole(Shape shape) {
    Framing slice = new Framing();
    for (int i = 0; i < shape.rank(); i++) {
      slice.message(EXTENT, new Framing());
    }
    return slice;
  }

  /**
   * Identifies this slice in its file. It is text, which a HashMap takes even if hashes collide.
   */
  String id(String tensorName) {
    StringBuilder id = new StringBuilder();
    extents.forEach(
        extent -> id.append(extent.start()).append('+').append(extent.length()).append(','));
    return id.append(':').append(tensorName).toString();
  }

  boolean isWhole(Shape shape) {
    return extents.equals(Collections.nCopies(shape.rank(), new Extent(0, WHOLE)));
  }

  /** This slice's own shape. Fails unless the slice lies inside the tensor. */
  Shape shapeIn(TensorSpec tensor) {
    List<Long> whole = tensor.shape().dimensions();
    if (extents.size() != whole.size()) {
      throw outside(tensor);
    }
    long[] lengths = new long[whole.size()];
    for (int i = 0; i < lengths.length; i++) {
      Extent extent = extents.get(i);
      lengths[i] = extent.length() == WHOLE ? whole.get(i) : extent.length();
      if (extent.start() < 0 || lengths[i] < 0 || lengths[i] > whole.get(i) - extent.start()) {
        throw outside(tensor);
      }
    }
    return Shape.of(lengths);
  }

  private static FedstreamException outside(TensorSpec tensor) {
    return V1Format.damaged(
        "a slice of " + Specs.label(tensor.name()) + " lies outside its shape " + tensor.shape());
  }

  /** The index in the whole tensor of this slice's element, given the slice's own shape. */
  long indexInWhole(long element, Shape own, Shape whole) {
    long index = 0;
    long stride = 1;
    long rest = element;
    for (int i = extents.size() - 1; i >= 0; i--) {
      long length = own.dimensions().get(i);
      index += (extents.get(i).start() + rest % length) * stride;
      rest /= length;
      stride *= whole.dimensions().get(i);
    }
    return index;
  }
}

package io.fedstream.format.torch;

import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import java.util.List;

/** A pickled tensor. Offset and strides count elements. Equal views are tied. */
record View(Storage storage, DType dtype, long offset, Shape shape, List<Long> strides) {
  /** Bytes outside the pickle, which it refers to by their key. */
  record Storage(String key, DType dtype) {}

  /** The bytes from the first element to the end of the last. Throws if that overflows. */
  long span() {
    if (shape.elements() == 0) {
      return 0;
    }
    long last = 0;
    for (int axis = 0; axis < shape.rank(); axis++) {
      long reach = Math.multiplyExact(shape.dimensions().get(axis) - 1, strides.get(axis));
      last = Math.addExact(last, reach);
    }
    return Math.multiplyExact(Math.addExact(last, 1), dtype.size());
  }
}

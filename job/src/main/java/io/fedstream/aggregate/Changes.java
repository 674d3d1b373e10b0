package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** One update's floats as float64 changes to the base. Each is worked out as it is read. */
record Changes(Recipe recipe, Map<String, Tensor> base, List<Bytes> contents) {
  private static final int PAGE_ELEMENTS = 1 << 15;

  /** By tensor. 0 for integers. */
  double[] squaredNorms() {
    double[] norms = new double[contents.size()];
    for (int i = 0; i < norms.length; i++) {
      Recipe.Part part = recipe.parts().get(i);
      long elements = part.isFloat() ? part.input().shape().elements() : 0;
      for (long first = 0; first < elements; first += PAGE_ELEMENTS) {
        double sum = 0;
        for (double change : read(i, first, (int) Math.min(PAGE_ELEMENTS, elements - first))) {
          sum += change * change;
        }
        norms[i] += sum;
      }
    }
    return norms;
  }

  /** Integers stay as they are. */
  Bytes[] times(double scale) {
    Bytes[] scaled = new Bytes[contents.size()];
    Arrays.setAll(scaled, i -> recipe.parts().get(i).isFloat() ? times(i, scale) : contents.get(i));
    return scaled;
  }

  private Bytes times(int tensor, double scale) {
    long elements = recipe.parts().get(tensor).input().shape().elements();
    return Bytes.computed(
        elements * Double.BYTES,
        PAGE_ELEMENTS * Double.BYTES,
        (page, index) -> {
          double[] changes = read(tensor, (long) index * PAGE_ELEMENTS, page.length / Double.BYTES);
          for (int i = 0; i < changes.length; i++) {
            changes[i] *= scale;
          }
          ByteBuffer.wrap(page).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer().put(changes);
        });
  }

  private double[] read(int tensor, long first, int count) {
    TensorSpec spec = recipe.parts().get(tensor).input();
    double[] values = Doubles.read(spec.dtype(), contents.get(tensor), first, count);
    if (!recipe.deltas()) {
      double[] before = Doubles.readOrZeros(base.get(spec.name()), first, count);
      for (int i = 0; i < count; i++) {
        values[i] = Doubles.clamp(values[i] - before[i], Double.MAX_VALUE);
      }
    }
    return values;
  }
}

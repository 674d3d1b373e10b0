package io.fedstream.aggregate.kernel;

import io.fedstream.proto.Cause;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.wire.CompressedForm;
import java.util.Optional;

/** One tensor's change to the base, read where it lies in a {@link CompressedForm}. */
public sealed interface CompressedChange permits Int8Change, SparseChange {
  /** Why an update does not count. The words follow the tensor's name. */
  record Fault(Cause cause, String words) {}

  /** The parts must have the sizes that the form gives a tensor of that many elements. */
  static CompressedChange of(CompressedForm form, long elements, Bytes values, Bytes guide) {
    return form instanceof CompressedForm.TopK topK
        ? new SparseChange(topK, elements, values, guide)
        : new Int8Change(values, guide);
  }

  long elements();

  /** No change may exceed {@code largest}. The other methods require that there is no fault. */
  Optional<Fault> fault(double largest);

  /** Adds {@code factor} times {@code count} changes, from element {@code first} on. */
  void addTo(long first, int count, double factor, double[] sums, int at);

  /** A view of every element, a page at a time. */
  default Bytes expanded(DType dtype) {
    return Bytes.computed(
        elements() * dtype.size(),
        FloatViews.PAGE_ELEMENTS * dtype.size(),
        (page, index) -> {
          double[] changes = new double[page.length / dtype.size()];
          addTo((long) index * FloatViews.PAGE_ELEMENTS, changes.length, 1, changes, 0);
          Doubles.write(dtype, changes, page);
        });
  }
}

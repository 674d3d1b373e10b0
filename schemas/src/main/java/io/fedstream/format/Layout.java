package io.fedstream.format;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.TensorSpec;
import java.util.List;
import java.util.Optional;

/** Where one file's tensors lie. It holds no reference to the file. */
public interface Layout {
  /** In the file's order, with distinct names. */
  List<TensorSpec> tensors();

  /**
   * A tensor's content, as {@link Tensor#of} takes it, from the file that gave this layout or one
   * that {@link #fits}. Raw runs are not copied, and other numbers are decoded as they are read.
   *
   * @throws FedstreamException if this tensor's values are damaged
   */
  Bytes content(int index, Bytes file);

  /** Puts tensors in the order in which their content lies. Only comparisons mean anything. */
  long position(int index);

  /**
   * True only if the file would give this same layout. False on any doubt. A {@link
   * io.fedstream.tensor.Sweep} defers the checksums, here and in finding a layout.
   */
  boolean fits(Bytes file);

  /** Only a layout that fits no other file has one. */
  default Optional<Report> report() {
    return Optional.empty();
  }

  /**
   * Frees what {@link #content} has unpacked. Its earlier results are void, and it unpacks again.
   */
  default void release() {}
}

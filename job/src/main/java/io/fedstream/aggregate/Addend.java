package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.CompressedChange;
import io.fedstream.tensor.Bytes;
import org.jspecify.annotations.Nullable;

/**
 * One update, as slices fold it. The arrays are by output.
 *
 * @param changes null where a tensor is not compressed. Where it is, its content is the same
 *     change.
 */
@SuppressWarnings("ArrayRecordComponent") // Read in the hottest loop, and never compared.
public record Addend(Bytes[] contents, @Nullable CompressedChange[] changes, double[] weights) {
  public static Addend plain(Bytes[] contents, double... weights) {
    return new Addend(contents, new CompressedChange[contents.length], weights);
  }
}

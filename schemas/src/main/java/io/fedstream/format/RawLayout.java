package io.fedstream.format;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.TensorSpec;
import java.util.List;

/** The layout of a file in which each tensor's content is one run of bytes. */
public record RawLayout(List<TensorSpec> tensors, List<Range> contents, Skeleton skeleton)
    implements Layout {
  public RawLayout {
    tensors = List.copyOf(tensors);
    contents = List.copyOf(contents);
  }

  @Override
  public Bytes content(int index, Bytes file) {
    return contents.get(index).in(file);
  }

  @Override
  public long position(int index) {
    return contents.get(index).offset();
  }

  @Override
  public boolean fits(Bytes file) {
    return skeleton.matches(file);
  }
}

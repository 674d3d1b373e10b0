package io.fedstream.format;

import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;

/** A run of bytes in a file. */
public record Range(long offset, long length) {
  /** What the reader has yet to read. */
  public static Range of(ByteReader reader) {
    return new Range(reader.position(), reader.remaining());
  }

  public long end() {
    return offset + length;
  }

  public Bytes in(Bytes file) {
    return file.slice(offset, length);
  }
}

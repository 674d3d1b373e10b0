package io.fedstream.tensor;

import com.google.protobuf.ByteOutput;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.io.function.Uncheck;

/** Collects the arrays behind a ByteString. Protobuf hands them out through the lazy writes. */
final class ByteStringParts extends ByteOutput {
  private final List<Bytes> parts = new ArrayList<>();

  private ByteStringParts() {}

  static List<Bytes> of(ByteString string) {
    ByteStringParts output = new ByteStringParts();
    Uncheck.run(() -> UnsafeByteOperations.unsafeWriteTo(string, output));
    return output.parts;
  }

  @Override
  public void writeLazy(byte[] array, int offset, int length) {
    parts.add(Bytes.wrap(array, offset, length));
  }

  @Override
  public void writeLazy(ByteBuffer buffer) {
    if (buffer.hasArray()) {
      writeLazy(buffer.array(), buffer.arrayOffset() + buffer.position(), buffer.remaining());
    } else {
      write(buffer);
    }
  }

  @Override
  public void write(byte value) {
    parts.add(Bytes.wrap(new byte[] {value}));
  }

  @Override
  public void write(byte[] array, int offset, int length) {
    parts.add(Bytes.wrap(Arrays.copyOfRange(array, offset, offset + length)));
  }

  @Override
  public void write(ByteBuffer buffer) {
    byte[] copy = new byte[buffer.remaining()];
    buffer.get(copy);
    parts.add(Bytes.wrap(copy));
  }
}

package io.fedstream.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;

/** Builds the small parts of a file: varints, and the protobuf fields around streamed content. */
public final class Framing {
  private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

  public Framing varint(long number) {
    long rest = number;
    for (; (rest & ~0x7fL) != 0; rest >>>= 7) {
      bytes.write((int) rest | 0x80);
    }
    bytes.write((int) rest);
    return this;
  }

  /** Little-endian, in 1 to 8 bytes. */
  public Framing fixed(long number, int width) {
    for (int i = 0; i < width; i++) {
      bytes.write((int) (number >>> (Byte.SIZE * i)));
    }
    return this;
  }

  public Framing raw(byte[] content) {
    bytes.writeBytes(content);
    return this;
  }

  public Framing raw(Framing content) {
    return raw(content.toArray());
  }

  /** A varint field. As in proto3, 0 is left out. */
  public Framing number(int field, long number) {
    return number == 0 ? this : tag(field, FieldReader.VARINT).varint(number);
  }

  /** A string field. As in proto3, an empty one is left out. */
  public Framing string(int field, String string) {
    return string.isEmpty() ? this : message(field, new Framing().raw(string.getBytes(UTF_8)));
  }

  public Framing message(int field, Framing message) {
    return open(field, message, 0);
  }

  /** The start of a message, whose last bytes the caller streams afterwards. */
  public Framing open(int field, Framing start, long streamedBytes) {
    return open(field, start.size() + streamedBytes).raw(start);
  }

  /** The tag and length of a field, whose bytes the caller streams afterwards. */
  public Framing open(int field, long streamedBytes) {
    return tag(field, FieldReader.DELIMITED).varint(streamedBytes);
  }

  public Framing tag(int field, int wireType) {
    return varint(((long) field << 3) + wireType);
  }

  public int size() {
    return bytes.size();
  }

  public byte[] toArray() {
    return bytes.toByteArray();
  }

  public void writeTo(OutputStream out) throws IOException {
    bytes.writeTo(out);
  }
}

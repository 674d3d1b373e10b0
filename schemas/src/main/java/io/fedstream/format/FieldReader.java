package io.fedstream.format;

import io.fedstream.FedstreamException;
import io.fedstream.tensor.ByteReader;

/**
 * Steps through a protobuf message. Generated parsers need it in one array and copy every value;
 * this only finds where each field lies. As in protobuf, a field of an unexpected wire type counts
 * as unknown.
 */
public final class FieldReader {
  public static final int VARINT = 0;
  public static final int FIXED64 = 1;
  public static final int DELIMITED = 2;
  public static final int FIXED32 = 5;

  private final ByteReader in;
  private long tag;
  private long valueStart;

  public FieldReader(ByteReader message) {
    in = message;
  }

  /** Moves to the next field, if there is one. */
  public boolean next() {
    if (!in.hasRemaining()) {
      return false;
    }
    tag = in.varint();
    if (tag >>> 3 == 0 || tag >>> Integer.SIZE != 0) {
      throw invalidTag();
    }
    long length = (tag & 7) == DELIMITED ? in.varint() : 0;
    valueStart = in.position();
    switch ((int) (tag & 7)) {
      case VARINT -> in.varint();
      case FIXED64 -> in.skip(Long.BYTES, "a field");
      case DELIMITED -> in.skip(length, "a field");
      case FIXED32 -> in.skip(Integer.BYTES, "a field");
      default -> throw invalidTag();
    }
    return true;
  }

  /** Moves to the next string or message of this number, if there is one. */
  public boolean next(int field) {
    return next(field, DELIMITED);
  }

  /** Moves to the next element or packed run of a repeated field, if there is one. */
  public boolean next(int field, int wireType) {
    while (next()) {
      if (isRepeated(field, wireType)) {
        return true;
      }
    }
    return false;
  }

  /** Reads to the end. As in protobuf, the last value counts, and none reads as 0. */
  public long lastVarint(int field) {
    long number = 0;
    while (next()) {
      number = isVarint(field) ? varint() : number;
    }
    return number;
  }

  public boolean is(int field, int wireType) {
    return tag == ((long) field << 3) + wireType;
  }

  public boolean isDelimited(int field) {
    return is(field, DELIMITED);
  }

  public boolean isVarint(int field) {
    return is(field, VARINT);
  }

  /** Whether this is one element of a repeated number, or a packed run of them. */
  public boolean isRepeated(int field, int wireType) {
    return is(field, wireType) || isDelimited(field);
  }

  /** The value's bytes, without tag and length. One element reads like a packed run of one. */
  public ByteReader value() {
    return in.since(valueStart);
  }

  public long varint() {
    return value().varint();
  }

  public FieldReader message() {
    return new FieldReader(value());
  }

  private FedstreamException invalidTag() {
    return in.damaged("it has the invalid protobuf tag " + Long.toUnsignedString(tag));
  }
}

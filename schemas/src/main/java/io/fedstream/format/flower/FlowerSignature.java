package io.fedstream.format.flower;

import io.fedstream.FedstreamException;
import io.fedstream.format.FieldReader;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import java.util.function.Predicate;

/** Flower's messages have no magic number, so they are told by the fields that they start with. */
final class FlowerSignature {
  private static final int HEAD_BYTES = 16_384;
  private static final int FIRST = 0x0a;
  private static final int SECOND = 0x12;
  private static final int THIRD = 0x1a;
  private static final int FOURTH = 0x22;
  private static final int FIRST_NUMBER = 0x08;
  private static final int THIRD_NUMBER = 0x18;
  private static final int MESSAGE_TYPE = 8;

  private FlowerSignature() {}

  static boolean matches(Bytes file) {
    return holds(file, FlowerSignature::isMessage)
        || holds(file, FlowerSignature::isTask)
        || isArrayRecord(file);
  }

  /** An item whose key is followed by an array that reaches to the item's end. */
  static boolean isArrayRecord(Bytes file) {
    return holds(
        file,
        in -> {
          if (in.varint() != FIRST) {
            return false;
          }
          long end = in.varint() + in.position();
          if (in.varint() != FIRST) {
            return false;
          }
          in.skip(in.varint(), "the key");
          return in.position() < end && in.varint() == SECOND && in.varint() + in.position() == end;
        });
  }

  /** Metadata with a message type, and then content or an error. */
  private static boolean isMessage(ByteReader in) {
    if (in.varint() != FIRST) {
      return false;
    }
    boolean hasType = false;
    for (FieldReader fields = new FieldReader(in.take(in.varint(), "the metadata"));
        fields.next(); ) {
      if (fields.isDelimited(1)) {
        return false;
      }
      hasType |= fields.isDelimited(MESSAGE_TYPE);
    }
    long next = in.varint();
    return hasType && (next == SECOND || next == THIRD);
  }

  /** Up to three ids, and then a task that starts with its producer's node id. */
  private static boolean isTask(ByteReader in) {
    long tag = in.varint();
    for (int id : new int[] {FIRST, SECOND, THIRD_NUMBER}) {
      if (tag == id) {
        long length = in.varint();
        in.skip(id == THIRD_NUMBER ? 0 : length, "an id");
        tag = in.varint();
      }
    }
    return tag == FOURTH
        && in.varint() > 0
        && in.varint() == FIRST
        && in.varint() > 0
        && in.varint() == FIRST_NUMBER;
  }

  private static boolean holds(Bytes file, Predicate<ByteReader> test) {
    int first = file.size() == 0 ? 0 : file.byteAt(0);
    if (first != FIRST && first != SECOND && first != THIRD_NUMBER && first != FOURTH) {
      return false;
    }
    Bytes head = Bytes.wrap(file.slice(0, Math.min(file.size(), HEAD_BYTES)).toArray());
    try {
      return test.test(new ByteReader(head, FlowerRecords::damaged));
    } catch (FedstreamException somethingElse) {
      return false;
    }
  }
}

package io.fedstream.round.machine;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.UnsafeByteOperations;
import io.fedstream.aggregate.kernel.Sums;
import java.nio.ByteBuffer;

/** The stored form of a state value. */
public interface Codec<T> {
  Codec<Sums> SUMS =
      new Codec<>() {
        @Override
        public Class<Sums> type() {
          return Sums.class;
        }

        @Override
        public byte[] encode(Sums value) {
          return value.toBytes();
        }

        @Override
        public Sums decode(byte[] bytes) {
          return Sums.fromBytes(ByteBuffer.wrap(bytes));
        }

        @Override
        public Sums copy(Sums value) {
          return value.copy();
        }
      };

  Class<T> type();

  byte[] encode(T value);

  /** May keep the array. */
  T decode(byte[] bytes);

  /** An immutable value is its own copy. */
  default T copy(T value) {
    return value;
  }

  @SuppressWarnings("unchecked") // A message's class and parser are those of its own type.
  static <M extends Message> Codec<M> of(M prototype) {
    return new Codec<>() {
      @Override
      public Class<M> type() {
        return (Class<M>) prototype.getClass();
      }

      @Override
      public byte[] encode(M value) {
        return value.toByteArray();
      }

      @Override
      public M decode(byte[] bytes) {
        var in = UnsafeByteOperations.unsafeWrap(bytes).newCodedInput();
        in.enableAliasing(true);
        try {
          return (M) prototype.getParserForType().parseFrom(in);
        } catch (InvalidProtocolBufferException e) {
          throw new IllegalStateException("a stored " + type().getSimpleName() + " is damaged", e);
        }
      }
    };
  }
}

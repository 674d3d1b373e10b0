package io.fedstream.flink;

import com.google.protobuf.Internal;
import com.google.protobuf.Message;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.round.machine.Codec;
import io.fedstream.wire.FormatVersion;
import java.io.IOException;
import java.util.Objects;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSchemaCompatibility;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.jspecify.annotations.Nullable;

/**
 * Writes a value as an int32 length and its {@link Codec}'s bytes. Savepoints name this class's
 * snapshot, which therefore may not move, and the value's type by {@link StoredTypes}.
 *
 * <p>Records that stay within an operator chain have no codec: with object reuse, Flink hands them
 * on as they are.
 */
public final class CodecSerializer<T> extends TypeSerializer<T> {

  private static final long serialVersionUID = 1L;

  private final Class<T> type;
  private transient @Nullable Codec<T> codec;

  CodecSerializer(Class<T> type) {
    this.type = type;
  }

  static void checkVersion(int version) throws IOException {
    if (!FormatVersion.isKnown(version)) {
      throw new IOException("the state has format " + version + ", written by a later fedstream");
    }
  }

  @SuppressWarnings("unchecked") // Each branch is chosen by the class.
  private Codec<T> codec() {
    if (codec == null) {
      if (type == Sums.class) {
        codec = (Codec<T>) Codec.SUMS;
      } else if (type == LaneKey.class) {
        codec = (Codec<T>) LaneKey.CODEC;
      } else if (Message.class.isAssignableFrom(type)) {
        codec = (Codec<T>) Codec.of(Internal.getDefaultInstance(type.asSubclass(Message.class)));
      } else {
        throw new IllegalStateException(type.getSimpleName() + " must stay in an operator chain");
      }
    }
    return codec;
  }

  @Override
  public void serialize(T value, DataOutputView out) throws IOException {
    byte[] bytes = codec().encode(value);
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  @Override
  public T deserialize(DataInputView in) throws IOException {
    byte[] bytes = new byte[in.readInt()];
    in.readFully(bytes);
    return codec().decode(bytes);
  }

  @Override
  public T deserialize(T reuse, DataInputView in) throws IOException {
    return deserialize(in);
  }

  @Override
  public T copy(T value) {
    return codec().copy(value);
  }

  @Override
  public T copy(T value, T reuse) {
    return copy(value);
  }

  @Override
  public void copy(DataInputView in, DataOutputView out) throws IOException {
    int length = in.readInt();
    out.writeInt(length);
    out.write(in, length);
  }

  @Override
  public boolean isImmutableType() {
    return type != Sums.class;
  }

  @Override
  public TypeSerializer<T> duplicate() {
    return this;
  }

  @Override
  public @Nullable T createInstance() {
    return null;
  }

  @Override
  public int getLength() {
    return -1;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof CodecSerializer<?> serializer && type == serializer.type;
  }

  @Override
  public int hashCode() {
    return type.hashCode();
  }

  @Override
  public TypeSerializerSnapshot<T> snapshotConfiguration() {
    Snapshot<T> snapshot = new Snapshot<>();
    snapshot.type = type;
    return snapshot;
  }

  /** Flink creates this by reflection. */
  public static final class Snapshot<T> implements TypeSerializerSnapshot<T> {
    private @Nullable Class<T> type;

    @Override
    public int getCurrentVersion() {
      return FormatVersion.CURRENT;
    }

    @Override
    public void writeSnapshot(DataOutputView out) throws IOException {
      out.writeUTF(StoredTypes.nameOf(Objects.requireNonNull(type)));
    }

    @Override
    @SuppressWarnings("unchecked") // The stored name is all there is to go by.
    public void readSnapshot(int version, DataInputView in, ClassLoader loader) throws IOException {
      checkVersion(version);
      type = (Class<T>) StoredTypes.named(in.readUTF());
    }

    @Override
    public TypeSerializer<T> restoreSerializer() {
      return new CodecSerializer<>(Objects.requireNonNull(type));
    }

    @Override
    public TypeSerializerSchemaCompatibility<T> resolveSchemaCompatibility(
        TypeSerializerSnapshot<T> old) {
      return old instanceof Snapshot<T> snapshot && snapshot.type == type
          ? TypeSerializerSchemaCompatibility.compatibleAsIs()
          : TypeSerializerSchemaCompatibility.incompatible();
    }
  }
}

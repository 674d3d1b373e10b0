package io.fedstream.flink;

import org.apache.flink.api.common.serialization.SerializerConfig;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.java.typeutils.GenericTypeInfo;

/** A class whose fields Flink cannot see, with {@link CodecSerializer} in place of Kryo. */
final class CodecType<T> extends GenericTypeInfo<T> {
  private static final long serialVersionUID = 1L;

  CodecType(Class<T> type) {
    super(type);
  }

  @Override
  public TypeSerializer<T> createSerializer(SerializerConfig config) {
    return new CodecSerializer<>(getTypeClass());
  }
}

package io.fedstream.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.proto.Position;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.proto.Note;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.util.InstantiationUtil;
import org.junit.jupiter.api.Test;

class CodecSerializerTest {
  private static final HexFormat HEX = HexFormat.of();

  /** One real, 1.5, and one integer, 2. */
  private static final String SUMS =
      "01000000" + "01000000" + "000000000000f83f" + "0200000000000000";

  private final ClassLoader loader = getClass().getClassLoader();

  @Test
  void theStoredBytesAreFrozen() throws Exception {
    Position position = Position.newBuilder().setPartition(1).setOffset(5).build();

    assertStoredAs(Position.class, position, "00000004" + "08011005");
    assertStoredAs(LaneKey.class, new LaneKey("é", 1, 4), "0000000a" + "0000000100000004c3a9");
    assertStoredAs(Sums.class, sums(), "00000018" + SUMS);
  }

  /**
   * The heap backend relies on this while it writes a checkpoint of sums that are still added to.
   */
  @Test
  void sumsAreCopiedAndMessagesShared() {
    var serializer = new CodecSerializer<>(Sums.class);
    Sums sums = sums();
    Note note = Note.newBuilder().setTask("t").build();

    assertThat(serializer.isImmutableType()).isFalse();
    assertThat(serializer.copy(sums)).isNotSameAs(sums);
    assertThat(serializer.copy(sums).toBytes()).isEqualTo(sums.toBytes());
    assertThat(new CodecSerializer<>(Note.class).copy(note)).isSameAs(note);
  }

  @Test
  void aSnapshotRestoresItsOwnTypeAndNoOther() throws IOException {
    var notes = new CodecSerializer<>(Note.class);
    TypeSerializerSnapshot<Note> restored = read(stored(notes));
    TypeSerializerSnapshot<Note> other = read(stored(new CodecSerializer<>(Sums.class)));

    assertThat(restored.restoreSerializer()).isEqualTo(notes);
    var current = notes.snapshotConfiguration();
    assertThat(current.resolveSchemaCompatibility(restored).isCompatibleAsIs()).isTrue();
    assertThat(current.resolveSchemaCompatibility(other).isIncompatible()).isTrue();
  }

  @Test
  void stateOfALaterVersionIsRefused() {
    var in = new DataInputDeserializer(new byte[0]);

    assertThatThrownBy(
            () ->
                new CodecSerializer.Snapshot<>()
                    .readSnapshot(FormatVersion.CURRENT + 1, in, loader))
        .isInstanceOf(IOException.class)
        .hasMessageContaining("format " + (FormatVersion.CURRENT + 1));
  }

  @Test
  void aRecordThatHasNoCodecMayNotLeaveItsChain() {
    OutRecord record = new OutRecord(Topic.EVENTS, null, "", new byte[0], List.of());

    assertThatThrownBy(() -> write(new CodecSerializer<>(OutRecord.class), record))
        .hasMessage("OutRecord must stay in an operator chain");
  }

  private static <T> void assertStoredAs(Class<T> type, T value, String hex) throws Exception {
    TypeSerializer<T> serializer = InstantiationUtil.clone(new CodecSerializer<>(type));
    assertThat(write(serializer, value)).isEqualTo(hex);

    T read = serializer.deserialize(new DataInputDeserializer(HEX.parseHex(hex + "ff")));
    assertThat(write(serializer, read)).isEqualTo(hex);

    DataOutputSerializer copy = new DataOutputSerializer(hex.length());
    serializer.copy(new DataInputDeserializer(HEX.parseHex(hex + "ff")), copy);
    assertThat(HEX.formatHex(copy.getCopyOfBuffer())).isEqualTo(hex);
  }

  private static <T> String write(TypeSerializer<T> serializer, T value) throws IOException {
    DataOutputSerializer out = new DataOutputSerializer(1);
    serializer.serialize(value, out);
    return HEX.formatHex(out.getCopyOfBuffer());
  }

  private static byte[] stored(TypeSerializer<?> serializer) throws IOException {
    DataOutputSerializer out = new DataOutputSerializer(1);
    TypeSerializerSnapshot.writeVersionedSnapshot(out, serializer.snapshotConfiguration());
    return out.getCopyOfBuffer();
  }

  private <T> TypeSerializerSnapshot<T> read(byte[] bytes) throws IOException {
    return TypeSerializerSnapshot.readVersionedSnapshot(new DataInputDeserializer(bytes), loader);
  }

  private static Sums sums() {
    return Sums.fromBytes(ByteBuffer.wrap(HEX.parseHex(SUMS)));
  }
}

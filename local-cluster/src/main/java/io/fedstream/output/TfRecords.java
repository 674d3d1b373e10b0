package io.fedstream.output;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.MessageLite;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32C;

/**
 * Writes TFRecord files, which have no header. A record is, in little-endian:
 *
 * <pre>
 * uint64 length | uint32 masked CRC of the length | payload | uint32 masked CRC of the payload
 * </pre>
 */
public final class TfRecords {
  private static final int MASK_ROTATION = 15;
  private static final int MASK_DELTA = 0xa282ead8;

  private TfRecords() {}

  /** With sorted keys, so that equal messages give equal bytes. */
  public static ByteString payload(MessageLite message) throws IOException {
    ByteString.Output bytes = ByteString.newOutput(message.getSerializedSize());
    CodedOutputStream out = CodedOutputStream.newInstance(bytes);
    out.useDeterministicSerialization();
    message.writeTo(out);
    out.flush();
    return bytes.toByteString();
  }

  public static void write(byte[] payload, OutputStream out) throws IOException {
    writeChecked(littleEndian(Long.BYTES).putLong(payload.length).array(), out);
    writeChecked(payload, out);
  }

  private static void writeChecked(byte[] bytes, OutputStream out) throws IOException {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    int masked = Integer.rotateRight((int) crc.getValue(), MASK_ROTATION) + MASK_DELTA;
    out.write(bytes);
    out.write(littleEndian(Integer.BYTES).putInt(masked).array());
  }

  private static ByteBuffer littleEndian(int bytes) {
    return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }
}

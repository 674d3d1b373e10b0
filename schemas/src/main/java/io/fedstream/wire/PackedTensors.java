package io.fedstream.wire;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Limits;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/** Fits a Start with many tensors into one record, through its {@code packedTensors}. */
public final class PackedTensors {
  /** Of a command, as protobuf and as compact JSON. */
  public static final int MAX_COMMAND_BYTES = 900_000;

  public static final int MAX_UNPACKED_BYTES = 16 << 20;

  /** Leaves room for the command's other fields, and for what the job adds. */
  private static final int MAX_PLAIN_BYTES = MAX_COMMAND_BYTES - 5_000;

  private PackedTensors() {}

  /** A Start that fits a record stays as it is. */
  public static Start pack(Start start) {
    if (start.getTensorsCount() == 0
        || (start.getSerializedSize() <= MAX_PLAIN_BYTES
            && Encoding.JSON.encode(start).length <= MAX_PLAIN_BYTES)) {
      return start;
    }
    ByteString.Output packed = ByteString.newOutput();
    try (OutputStream out = new GZIPOutputStream(packed)) {
      Start.newBuilder().addAllTensors(start.getTensorsList()).build().writeTo(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return start.toBuilder().clearTensors().setPackedTensors(packed.toByteString()).build();
  }

  /** Returns the Start with its tensors in {@code tensors}. */
  public static Start unpack(Start start) {
    if (start.getPackedTensors().isEmpty()) {
      return start;
    }
    if (start.getTensorsCount() > 0) {
      throw invalid("a Start takes either tensors or packedTensors, but not both");
    }
    try (InputStream in = new GZIPInputStream(start.getPackedTensors().newInput())) {
      byte[] bytes = in.readNBytes(MAX_UNPACKED_BYTES + 1);
      if (bytes.length > MAX_UNPACKED_BYTES) {
        throw invalid(
            "packedTensors holds more than the limit of " + MAX_UNPACKED_BYTES + " bytes");
      }
      checkCount(bytes);
      return start.toBuilder()
          .clearPackedTensors()
          .addAllTensors(Start.parseFrom(bytes).getTensorsList())
          .build();
    } catch (IOException e) {
      throw invalid("packedTensors is not a serialised Start in gzip");
    }
  }

  /** Two bytes can spell a tensor, so they are counted before they become objects. */
  private static void checkCount(byte[] start) throws IOException {
    CodedInputStream in = CodedInputStream.newInstance(start);
    for (int count = 0; !in.isAtEnd(); count++) {
      Limits.checkRoom("packed tensors", count, Limits.MAX_TENSORS);
      int tag = in.readTag();
      if (tag >>> 3 != Start.TENSORS_FIELD_NUMBER || !in.skipField(tag)) {
        throw invalid("packedTensors must hold nothing but tensors");
      }
    }
  }
}

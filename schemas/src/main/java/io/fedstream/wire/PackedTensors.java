package io.fedstream.wire;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.WireFormat;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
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

  /** In all shapes and infinities. */
  private static final int MAX_NUMBERS = 2_000_000;

  /** Leaves room for the command's other fields, and for what the job adds. */
  private static final int MAX_PLAIN_BYTES = MAX_COMMAND_BYTES - 5_000;

  /** No message is a hundred times as long in JSON. */
  public static final int SURELY_FITS_BYTES = MAX_PLAIN_BYTES / 100;

  private PackedTensors() {}

  /** A Start that fits a record stays as it is. */
  public static Start pack(Start start) {
    if (start.getTensorsCount() == 0
        || start.getSerializedSize() <= SURELY_FITS_BYTES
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
      checkCounts(bytes);
      return start.toBuilder()
          .clearPackedTensors()
          .addAllTensors(Start.parseFrom(bytes).getTensorsList())
          .build();
    } catch (IOException e) {
      throw invalid("packedTensors is not a serialised Start in gzip");
    }
  }

  /** A byte or two can spell an object of a hundred, so all are counted before they are parsed. */
  private static void checkCounts(byte[] start) throws IOException {
    CodedInputStream in = CodedInputStream.newInstance(start);
    long numbers = 0;
    for (int tensors = 0; !in.isAtEnd(); tensors++) {
      Limits.checkRoom("packed tensors", tensors, Limits.MAX_TENSORS);
      if (in.readTag()
          != (Start.TENSORS_FIELD_NUMBER << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED)) {
        throw invalid("packedTensors must hold nothing but tensors");
      }
      numbers += countNumbers(in.readBytes().newCodedInput());
      Limits.check("the count of numbers in packedTensors", numbers, MAX_NUMBERS);
    }
  }

  private static long countNumbers(CodedInputStream tensor) throws IOException {
    long numbers = 0;
    for (int tag = tensor.readTag(); tag != 0; tag = tensor.readTag()) {
      FieldDescriptor field =
          TensorDeclaration.getDescriptor().findFieldByNumber(WireFormat.getTagFieldNumber(tag));
      boolean isPacked =
          field != null
              && field.isRepeated()
              && WireFormat.getTagWireType(tag) == WireFormat.WIRETYPE_LENGTH_DELIMITED;
      if (isPacked) {
        for (CodedInputStream list = tensor.readBytes().newCodedInput();
            !list.isAtEnd();
            numbers++) {
          list.readRawVarint64();
        }
      } else if (field != null
          && WireFormat.getTagWireType(tag) == field.getLiteType().getWireType()) {
        tensor.skipField(tag);
        numbers += field.isRepeated() ? 1 : 0;
      } else {
        throw invalid("a tensor in packedTensors has a field that this release does not know");
      }
    }
    return numbers;
  }
}

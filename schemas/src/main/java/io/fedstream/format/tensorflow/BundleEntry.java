package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.FieldReader;
import io.fedstream.format.Framing;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import java.util.ArrayList;
import java.util.List;

/** Where a tensor of a {@link Bundle} lies: TensorFlow's BundleEntryProto, with its key. */
record BundleEntry(
    String key, DType dtype, Shape shape, long shard, long offset, long size, int checksum) {
  private static final int DTYPE = 1;
  private static final int SHAPE = 2;
  private static final int SHARD = 3;
  private static final int OFFSET = 4;
  private static final int SIZE = 5;
  private static final int CHECKSUM = 6;
  private static final int SLICES = 7;

  static BundleEntry parse(String key, ByteReader message) {
    long dtype = 0;
    List<Long> dimensions = new ArrayList<>();
    long shard = 0;
    long offset = 0;
    long size = 0;
    int checksum = 0;
    for (FieldReader field = new FieldReader(message); field.next(); ) {
      if (field.isVarint(DTYPE)) {
        dtype = field.varint();
      } else if (field.isDelimited(SHAPE)) {
        V1Metadata.readDimensions(field.message(), dimensions);
      } else if (field.isVarint(SHARD)) {
        shard = field.varint();
      } else if (field.isVarint(OFFSET)) {
        offset = field.varint();
      } else if (field.isVarint(SIZE)) {
        size = field.varint();
      } else if (field.is(CHECKSUM, FieldReader.FIXED32)) {
        checksum = (int) field.value().rest().numberAt(0, Integer.BYTES);
      } else if (field.isDelimited(SLICES)) {
        throw FedstreamException.invalid(
            "the variable "
                + Text.quote(key)
                + " was saved in slices; save the model again without splitting variables");
      }
    }
    return new BundleEntry(
        key, dtypeOf(key, dtype), Shape.of(dimensions), shard, offset, size, checksum);
  }

  Framing encode() {

    Framing message =
        new Framing()
            .number(DTYPE, DataTypes.number(dtype))
            .message(SHAPE, V1Metadata.shape(shape))
            .number(SHARD, shard)
            .number(OFFSET, offset)
            .number(SIZE, size);
    return checksum == 0
        ? message
        : message.tag(CHECKSUM, FieldReader.FIXED32).fixed(checksum, Integer.BYTES);
  }

  FedstreamException damaged(String clause) {
    return V1Format.damaged("the tensor " + Text.quote(key) + " " + clause);
  }

  void checkChecksum(int found) {
    if (!hasChecksum(found)) {
      throw damaged("fails its CRC32C checksum");
    }
  }

  boolean hasChecksum(int found) {
    return found == checksum;
  }

  private static DType dtypeOf(String key, long number) {
    return DataTypes.numbered(number)
        .orElseThrow(
            () ->
                FedstreamException.invalid(
                    String.format(
                        "the tensor %s has TensorFlow's dtype %s, which fedstream does not read",
                        Text.quote(key), number)));
  }
}

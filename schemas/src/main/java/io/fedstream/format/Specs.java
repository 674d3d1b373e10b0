package io.fedstream.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.List;
import java.util.Map;

/** Names and shapes on their way into and out of files. */
public final class Specs {
  private Specs() {}

  public static List<TensorSpec> of(Map<String, Tensor> tensors) {
    return tensors.entrySet().stream().map(entry -> entry.getValue().spec(entry.getKey())).toList();
  }

  public static String label(String name) {
    return "tensor " + Text.quote(name);
  }

  public static Shape shape(String name, List<Long> dimensions) {
    try {
      return Shape.of(dimensions);
    } catch (FedstreamException e) {
      throw new FedstreamException(e.code(), "in " + label(name) + ", " + e.getMessage(), e);
    }
  }

  public static void addDimension(List<Long> dimensions, long size) {
    Limits.checkRoom("dimensions in a tensor", dimensions.size(), Limits.MAX_RANK);
    dimensions.add(size);
  }

  /** Reads a repeated number, packed or not. */
  public static void addDimensions(List<Long> dimensions, FieldReader message, int field) {
    while (message.next(field, FieldReader.VARINT)) {
      for (ByteReader sizes = message.value(); sizes.hasRemaining(); ) {
        addDimension(dimensions, sizes.varint());
      }
    }
  }

  public static String readName(ByteReader name) {
    checkNameSize(name.remaining());
    ByteString bytes = name.rest().toByteString();
    if (!bytes.isValidUtf8()) {
      throw name.damaged("the name of " + label(bytes.toStringUtf8()) + " is not UTF-8");
    }
    return bytes.toStringUtf8();
  }

  public static void checkName(String name) {
    checkNameSize(name.getBytes(UTF_8).length);
    if (!UTF_8.newEncoder().canEncode(name)) {
      throw FedstreamException.invalid("the name of " + label(name) + " is not valid Unicode");
    }
  }

  private static void checkNameSize(long bytes) {
    Limits.check("the number of bytes in a tensor's name", bytes, Limits.MAX_NAME_BYTES);
  }
}

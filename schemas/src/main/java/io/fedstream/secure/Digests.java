package io.fedstream.secure;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.Descriptors.EnumValueDescriptor;
import com.google.protobuf.Message;
import io.fedstream.proto.SignedMessage;
import io.fedstream.proto.Start;
import io.fedstream.wire.Netstrings;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.Sha256;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;

/** Digests over a message's content. Protobuf's own encoding may differ between languages. */
public final class Digests {
  static final Comparator<String> TEXT_ORDER =
      Comparator.comparing(text -> text.getBytes(UTF_8), Arrays::compareUnsigned);

  private Digests() {}

  /** Without what a gateway hides from sites. The policy's digest is in {@code resolved}. */
  public static String ofStart(Start start) {
    return of(
        PackedTensors.unpack(start).toBuilder()
            .clearRoster()
            .clearExclude()
            .clearExport()
            .clearPolicy()
            .build());
  }

  /** Takes them in the order of the policy's holders. */
  static String ofOffers(List<SignedMessage> offers) {
    return Sha256.of(netstrings(offers.stream().map(SignedMessage::getMessage).toList()));
  }

  public static String of(Message message) {
    return Sha256.of(bytesOf(message));
  }

  static byte[] netstrings(List<?> values) {
    return Netstrings.of(values.stream().map(Digests::bytesOf));
  }

  private static byte[] bytesOf(Object value) {
    if (value instanceof Message message) {
      List<Object> fields = new ArrayList<>();
      message
          .getAllFields()
          .forEach(
              (field, content) -> {
                fields.add(field.getNumber());
                fields.add(field.isMapField() ? entries((List<?>) content) : content);
              });
      return netstrings(fields);
    } else if (value instanceof List<?> list) {
      return netstrings(list);
    } else if (value instanceof ByteString bytes) {
      return bytes.toByteArray();
    } else if (value instanceof Double number) {
      return bytesOf(HexFormat.of().toHexDigits(Double.doubleToLongBits(number + 0.0)));
    } else if (value instanceof EnumValueDescriptor constant) {
      return bytesOf(constant.getNumber());
    }
    return value.toString().getBytes(UTF_8);
  }

  private static List<List<Object>> entries(List<?> map) {
    return map.stream()
        .map(Message.class::cast)
        .map(
            entry ->
                entry.getDescriptorForType().getFields().stream().map(entry::getField).toList())
        .sorted(Comparator.comparing(pair -> pair.get(0).toString(), TEXT_ORDER))
        .toList();
  }
}

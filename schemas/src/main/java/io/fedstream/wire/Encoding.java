package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.CommandProtos;
import io.fedstream.proto.ReportProtos;
import io.fedstream.proto.RuleProtos;
import io.fedstream.proto.StatusProtos;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How a message is written in a record's value. The {@code content-type} header says which. */
public enum Encoding {
  PROTOBUF("application/x-protobuf"),
  JSON("application/json");

  /** Later fields are left out when empty, so that a replay of an old round writes its bytes. */
  private static final JsonFormat.Printer PRINTER =
      JsonFormat.printer()
          .omittingInsignificantWhitespace()
          .includingDefaultValueFields(
              Stream.of(
                      CommandProtos.getDescriptor(),
                      ReportProtos.getDescriptor(),
                      RuleProtos.getDescriptor(),
                      StatusProtos.getDescriptor())
                  .flatMap(file -> file.getMessageTypes().stream())
                  .flatMap(Encoding::fieldsWithin)
                  .filter(
                      field ->
                          !field.hasPresence() && FormatVersion.of(field) == FormatVersion.FIRST)
                  .collect(Collectors.toSet()));

  private final String contentType;

  Encoding(String contentType) {
    this.contentType = contentType;
  }

  /** Letter case and parameters such as a charset make no difference. */
  public static Encoding ofContentType(@Nullable String header) {
    return header != null && header.strip().toLowerCase(Locale.ROOT).startsWith(JSON.contentType)
        ? JSON
        : PROTOBUF;
  }

  public String contentType() {
    return contentType;
  }

  public byte[] encode(Message message) {
    try {
      return this == JSON ? PRINTER.print(message).getBytes(UTF_8) : message.toByteArray();
    } catch (InvalidProtocolBufferException | IllegalArgumentException e) {
      throw FedstreamException.invalid("the message has no JSON form: " + e.getMessage());
    }
  }

  /** Reads what the job wrote. Fields of a later release are skipped. */
  public <B extends Message.Builder> B decode(byte[] value, B builder) {
    return merge(value, builder, JsonFormat.parser().ignoringUnknownFields());
  }

  /** Reads what a person wrote. An unknown JSON field is an error, since it is likely a typo. */
  public <B extends Message.Builder> B decodeStrictly(byte[] value, B builder) {
    return merge(value, builder, JsonFormat.parser());
  }

  private <B extends Message.Builder> B merge(byte[] value, B builder, JsonFormat.Parser parser) {
    try {
      if (this == JSON) {
        parser.merge(new String(value, UTF_8), builder);
      } else {
        builder.mergeFrom(value);
      }
      return builder;
    } catch (InvalidProtocolBufferException e) {
      throw FedstreamException.invalid(
          String.format(
              "not a valid %s in %s: %s",
              builder.getDescriptorForType().getName(),
              this == JSON ? "JSON" : "binary protobuf",
              Text.printable(String.valueOf(e.getMessage()).lines().findFirst().orElse(""))));
    }
  }

  private static Stream<FieldDescriptor> fieldsWithin(Descriptor message) {
    return Stream.concat(
        message.getFields().stream(),
        message.getNestedTypes().stream().flatMap(Encoding::fieldsWithin));
  }
}

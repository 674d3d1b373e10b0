package io.fedstream.format.fcp;

import static io.fedstream.format.Fixtures.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.fedstream.fcp.proto.ClientMessage;
import io.fedstream.format.Fixtures;
import io.fedstream.format.Formats;
import io.fedstream.format.FormatsTest;
import io.fedstream.format.Framing;
import io.fedstream.format.NoInputException;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ClientMessageFormatTest {
  private static final Map<String, Tensor> TENSORS = FormatsTest.update(1, 2);

  private static byte[] envelope(byte[] checkpoint) {
    ClientMessage.Builder message = ClientMessage.newBuilder();
    message
        .getSimpleAggregationBuilder()
        .getInputBuilder()
        .setInlineBytes(ByteString.copyFrom(checkpoint));
    return message.build().toByteArray();
  }

  private static Map<String, Tensor> read(byte[]... parts) {
    return Formats.FCP.read(Bytes.concat(List.of(parts)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"tf-checkpoint", "fcp-checkpoint", "safetensors"})
  void anyCheckpointMayBeInline(String format) {
    byte[] message = envelope(Formats.named(format).toBytes(TENSORS));
    assertThat(Formats.detect(Bytes.wrap(message))).isSameAs(Formats.FCP);
    assertThat(read(message)).isEqualTo(TENSORS);
  }

  @ParameterizedTest
  @CsvSource({
    "client-no_input, no simple_aggregation.input",
    "client-no_resource, neither",
    "client-secure, secure aggregation",
    "uri, not in the log"
  })
  void aMessageWithoutInlineBytesIsToldApart(String name, String words) {
    assertThatThrownBy(() -> Formats.read(Fixtures.path("fcp/protocol/" + name + ".pb")))
        .isInstanceOf(NoInputException.class)
        .hasMessageContaining(words);
  }

  @Test
  void anEmptyMessageHasNoInput() {
    assertThatThrownBy(() -> read(new byte[0])).isInstanceOf(NoInputException.class);
  }

  @Test
  void unrecognisableInlineBytesAreInternalAsInFcp() {
    assertRefused(
        () -> Formats.read(Fixtures.path("fcp/protocol/client-empty_bytes.pb")),
        Code.INTERNAL,
        "empty");
    assertRefused(() -> read(envelope(new byte[] {1, 2, 3})), Code.INTERNAL, "none of the known");
    assertRefused(() -> read(envelope(Fixtures.bytes("foreign/zip.pt"))), Code.INTERNAL, "PyTorch");
    assertRefused(
        () -> read(envelope(Formats.FCP.toBytes(TENSORS))), Code.INTERNAL, "another ClientMessage");
  }

  @Test
  void protobufsRulesForUnknownAndRepeatedFieldsHold() {
    byte[] message = Formats.FCP.toBytes(TENSORS);
    byte[] unknown = new Framing().number(9, 1).string(10, "later").toArray();
    byte[] uri = Fixtures.bytes("fcp/protocol/uri.pb");

    assertThat(read(unknown, message)).isEqualTo(TENSORS);
    assertThat(read(message, unknown)).isEqualTo(TENSORS);
    assertThat(read(uri, message)).isEqualTo(TENSORS);
    assertThat(read(message, Fixtures.bytes("fcp/protocol/client-no_resource.pb")))
        .isEqualTo(TENSORS);
    assertThatThrownBy(() -> read(message, uri)).isInstanceOf(NoInputException.class);
  }
}

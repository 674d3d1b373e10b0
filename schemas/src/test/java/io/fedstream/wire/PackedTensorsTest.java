package io.fedstream.wire;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Collections;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;

class PackedTensorsTest {
  private static Start packed(TensorDeclaration.Builder tensor) throws IOException {
    ByteString.Output bytes = ByteString.newOutput();
    try (OutputStream gzip = new GZIPOutputStream(bytes)) {
      Start.newBuilder().addTensors(tensor).build().writeTo(gzip);
    }
    return Start.newBuilder().setPackedTensors(bytes.toByteString()).build();
  }

  @Test
  void whatWouldExpandIntoManyObjectsIsRefusedUnparsed() throws IOException {
    Start numbers =
        packed(TensorDeclaration.newBuilder().addAllShape(Collections.nCopies(2_000_001, 1L)));
    Start unknown =
        packed(
            TensorDeclaration.newBuilder()
                .setUnknownFields(
                    UnknownFieldSet.newBuilder()
                        .addField(99, UnknownFieldSet.Field.newBuilder().addVarint(1).build())
                        .build()));
    Start large = packed(TensorDeclaration.newBuilder().setName("x".repeat(17 << 20)));

    assertThatThrownBy(() -> PackedTensors.unpack(numbers))
        .hasMessageContaining("the limit is 2000000");
    assertThatThrownBy(() -> PackedTensors.unpack(unknown)).hasMessageContaining("does not know");
    assertThatThrownBy(() -> PackedTensors.unpack(large))
        .hasMessageContaining("limit of 16777216 bytes");
  }
}

package io.fedstream.format;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.flower.Array;
import io.fedstream.flower.ArrayRecord;
import io.fedstream.flower.FlowerCodec;
import io.fedstream.tensor.Bytes;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Manifests of format 1 hold these words, so a new dtype must not add to them. */
class OldRejectionsTest {
  @ParameterizedTest
  @ValueSource(strings = {"float", "float8_e5m2"})
  void anUnknownDtypeInAFlowerArray(String dtype) {
    Array raw = new Array(dtype, List.of(1), "raw", Bytes.wrap(new byte[1]));
    byte[] file =
        FlowerCodec.ARRAY_RECORD.encode(new ArrayRecord(Map.of("w", raw)), FlowerGeneration.ITEMS);

    assertThatThrownBy(() -> Formats.FLOWER.read(Bytes.wrap(file)))
        .hasMessage(
            "unknown dtype '%s': the dtypes are float16, bfloat16, float32, float64, int8, int16,"
                + " int32, int64, uint8, uint16, uint32, uint64, bool, string, complex64,"
                + " complex128, qint8, quint8, qint32",
            dtype);
  }

  @Test
  void anUnknownDtypeInSafetensors() {
    byte[] header = "{\"w\":{\"dtype\":\"F4\"}}".getBytes(UTF_8);
    byte[] file = new Framing().fixed(header.length, Long.BYTES).raw(header).toArray();

    assertThatThrownBy(() -> Formats.SAFETENSORS.read(Bytes.wrap(file)))
        .hasMessage(
            "tensor 'w' has the unsupported dtype 'F4': the safetensors dtypes that work are F16,"
                + " BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, BOOL, C64");
  }
}

package io.fedstream.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ByteFloatsTest {
  @ParameterizedTest
  @CsvSource({"FLOAT8_E4M3FN, 0x7e", "FLOAT8_E5M2, 0x7b"})
  void everyValueRoundsToItsNearestNeighbourAndTiesToEven(DType dtype, int largest) {
    for (int bits = 0; bits < largest; bits++) {
      double value = widen(dtype, bits);
      double middle = (value + widen(dtype, bits + 1)) / 2;
      assertThat(narrow(dtype, value)).isEqualTo(bits);
      assertThat(narrow(dtype, -value)).isEqualTo(bits | 0x80);
      assertThat(widen(dtype, bits | 0x80)).isEqualTo(-value);
      assertThat(narrow(dtype, Math.nextDown(middle))).isEqualTo(bits);
      assertThat(narrow(dtype, middle)).isEqualTo(bits + bits % 2);
      assertThat(narrow(dtype, Math.nextUp(middle))).isEqualTo(bits + 1);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT8_E4M3FN, 1, 0x38, 1",
    "FLOAT8_E4M3FN, 0x1p-9, 0x01, 0x1p-9",
    "FLOAT8_E4M3FN, 464, 0x7e, 448",
    "FLOAT8_E4M3FN, 465, 0x7f, NaN",
    "FLOAT8_E4M3FN, -Infinity, 0xff, NaN",
    "FLOAT8_E4M3FN, NaN, 0x7f, NaN",
    "FLOAT8_E5M2, 1, 0x3c, 1",
    "FLOAT8_E5M2, 0x1p-16, 0x01, 0x1p-16",
    "FLOAT8_E5M2, 61439, 0x7b, 57344",
    "FLOAT8_E5M2, -61440, 0xfc, -Infinity",
    "FLOAT8_E5M2, NaN, 0x7f, NaN"
  })
  void theEndsOfTheRange(DType dtype, double value, int bits, double stored) {
    assertThat(narrow(dtype, value)).isEqualTo(bits);
    Tensor tensor = Tensor.of(dtype, Shape.of(), Bytes.wrap(new byte[] {(byte) bits}));
    assertThat(Double.toString(tensor.doubleAt(0))).isEqualTo(Double.toString(stored));
  }

  private static double widen(DType dtype, int bits) {
    return Floats.next(dtype, ByteBuffer.wrap(new byte[] {(byte) bits}));
  }

  private static int narrow(DType dtype, double value) {
    ByteBuffer out = ByteBuffer.allocate(1);
    Floats.put(dtype, value, out);
    return out.get(0) & 0xff;
  }
}

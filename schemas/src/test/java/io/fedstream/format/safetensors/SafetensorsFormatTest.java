package io.fedstream.format.safetensors;

import static io.fedstream.format.Fixtures.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.Framing;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SafetensorsFormatTest {
  private static final Format FORMAT = Formats.SAFETENSORS;

  /** Backticks stand for double quotes. The data is 1, 2, 3 and so on. */
  private static byte[] file(String header, int dataBytes) {
    byte[] json = header.replace('`', '"').getBytes(UTF_8);
    Framing file = new Framing().fixed(json.length, Long.BYTES).raw(json);
    IntStream.rangeClosed(1, dataBytes).forEach(value -> file.fixed(value, 1));
    return file.toArray();
  }

  private static String entry(String name, long begin, long end) {
    return "`%s`:{`dtype`:`U8`,`shape`:[%s],`data_offsets`:[%s,%s]}"
        .formatted(name, end - begin, begin, end);
  }

  private static void assertDamaged(String header, int dataBytes, String words) {
    assertRefused(() -> FORMAT.read(Bytes.wrap(file(header, dataBytes))), Code.DATA_LOSS, words);
  }

  @Test
  void metadataIsWrittenInKeyOrderAndReadBack() throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    Map<String, String> metadata = Map.of("z", "\"é\"", "format", "np");
    Formats.SAFETENSORS.write(Map.of(), metadata, out);

    assertThat(out.toString(UTF_8)).contains("{\"__metadata__\":{\"format\":\"np\",\"z\":");
    assertThat(Formats.SAFETENSORS.metadata(Bytes.wrap(out.toByteArray()))).isEqualTo(metadata);
    assertThat(Formats.NPZ.metadata(Bytes.wrap(Formats.NPZ.toBytes(Map.of())))).isEmpty();
  }

  @Test
  void keyOrderSpaceAndUnknownKeysMakeNoDifference() {
    String header =
        " {\r\n"
            + "`b`: {`data_offsets`: [1, 3], `x`: [{}], `shape`: [2], `dtype`: `U8`},"
            + " `__metadata__`: null, "
            + entry("a", 0, 1)
            + "}\n  ";
    Bytes file = Bytes.wrap(file(header, 3));
    Map<String, Tensor> tensors = Formats.detect(file).read(file);
    assertThat(tensors.keySet()).containsExactly("b", "a");
    assertThat(tensors.get("b").content().toArray()).containsExactly(2, 3);
  }

  @Test
  void noHeaderLengthIsTakenForAnotherFormat() {
    String header = "{" + entry("a", 0, 1) + "}";
    // These spell the first bytes of a pickle, a ClientMessage, gzip, V1 and a zip.
    for (int length : new int[] {0x0280, 0x0a0a, 0x0a040a, 0x8b1f, 0x010000, 0x034b50}) {
      Bytes file = Bytes.wrap(file(header + " ".repeat(length - header.length()), 1));
      assertThat(Formats.detect(file).read(file)).containsOnlyKeys("a");
    }
  }

  @Test
  void theDataMustBeTiledExactly() {
    assertDamaged(
        "{" + entry("a", 0, 1) + "," + entry("b", 2, 3) + "}",
        3,
        "hole of 1 bytes before tensor 'b'");
    assertDamaged("{" + entry("a", 0, 2) + "," + entry("b", 1, 3) + "}", 3, "'b' overlaps");
    assertDamaged("{" + entry("a", 0, 1) + "," + entry("a", 1, 2) + "}", 2, "'a' is listed twice");
    assertDamaged("{" + entry("a", 0, 1) + "}", 3, "2 trailing bytes");
    assertDamaged("{" + entry("a", 0, 4) + "}", 3, "'a' is truncated");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "[] | not a JSON object",
        "{`a`: | not valid JSON",
        "{} {} | not valid JSON",
        "{`a`:1} | entry of tensor 'a'",
        "{`a`:{`shape`:[],`data_offsets`:[0,1]}} | no valid dtype",
        "{`a`:{`dtype`:`U8`,`shape`:[1.5],`data_offsets`:[0,1]}} | no valid shape",
        "{`a`:{`dtype`:`U8`,`shape`:[],`data_offsets`:[1,0]}} | no valid data_offsets",
        "{`a`:{`dtype`:`F32`,`shape`:[],`data_offsets`:[0,1]}} | needs 4 bytes"
      })
  void aBadHeaderIsNamed(String header, String words) {
    assertDamaged(header, 1, words);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "F8_E8M0 | [1] | unsupported dtype 'F8_E8M0'",
        "U8 | [-1] | negative dimension",
        "U8 | [4294967296, 4294967296] | exceeds the limit"
      })
  void aBadTensorIsNamed(String dtype, String shape, String words) {
    String header = "{`a`:{`dtype`:`%s`,`shape`:%s,`data_offsets`:[0,0]}}".formatted(dtype, shape);
    assertRefused(
        () -> FORMAT.read(Bytes.wrap(file(header, 0))), Code.INVALID_ARGUMENT, "'a'", words);
  }

  @Test
  void headerLimitsHold() {
    assertDamaged(
        "{`__metadata__`:" + "[".repeat(100_000) + "]".repeat(100_000) + "}", 0, "not valid JSON");
    String many =
        IntStream.rangeClosed(0, Limits.MAX_TENSORS)
            .mapToObj(i -> entry("" + i, 0, 0))
            .collect(joining(",", "{", "}"));
    assertRefused(
        () -> FORMAT.read(Bytes.wrap(file(many, 0))),
        Code.INVALID_ARGUMENT,
        "at least 100001 tensors");

    byte[] start = new Framing().fixed(40 << 20, Long.BYTES).raw("{}".getBytes(UTF_8)).toArray();
    Bytes huge =
        Bytes.paged(new int[] {start.length, 40 << 20}, index -> List.of(start).get(index));
    assertRefused(() -> FORMAT.read(huge), Code.INVALID_ARGUMENT, "41943040", "33554432");
  }

  @Test
  void anAbsurdHeaderLengthIsStillSafetensors() {
    byte[] file = file("{" + entry("a", 0, 1) + "}", 1);
    Arrays.fill(file, 0, Long.BYTES, (byte) -1);
    Bytes bytes = Bytes.wrap(file);
    assertRefused(() -> Formats.detect(bytes).read(bytes), Code.DATA_LOSS, "18446744073709551615");
  }

  @Test
  void everyWrittenTensorIsAligned() {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (DType dtype : List.of(DType.BOOL, DType.FLOAT16, DType.INT64, DType.INT8, DType.FLOAT32)) {
      tensors.put(
          dtype.toString(), Tensor.of(dtype, Shape.of(3), Bytes.wrap(new byte[3 * dtype.size()])));
    }
    Map<String, Tensor> read = FORMAT.read(Bytes.wrap(FORMAT.toBytes(tensors)));
    assertThat(read).containsExactlyEntriesOf(tensors);
    read.values()
        .forEach(
            tensor ->
                assertThat(tensor.content().run(0).arrayOffset() % tensor.dtype().size()).isZero());
  }
}

package io.fedstream.format.tensorflow;

import static io.fedstream.format.Fixtures.assertRefused;
import static io.fedstream.proto.Code.DATA_LOSS;
import static io.fedstream.proto.Code.INVALID_ARGUMENT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.format.Encoded;
import io.fedstream.format.Fixtures;
import io.fedstream.format.Framing;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BundleTest {
  private static final byte[] INDEX = Fixtures.bytes("bundles/dtypes/ckpt.index");
  private static final byte[] DATA = Fixtures.bytes("bundles/dtypes/ckpt.data-00000-of-00001");

  @Test
  void masksChecksumsAsTensorFlowDoes() {
    assertThat(Fixtures.objects(json("checksums.json").getAsJsonArray()))
        .hasSize(4)
        .allSatisfy(
            sample -> {
              CRC32C crc = new CRC32C();
              crc.update(HexFormat.of().parseHex(sample.get("hex").getAsString()));
              assertThat(crc.getValue()).isEqualTo(sample.get("crc32c").getAsLong());
              assertThat(V1Table.masked(crc)).isEqualTo((int) sample.get("masked").getAsLong());
            });
  }

  @ParameterizedTest
  @ValueSource(strings = {"dtypes", "many_blocks"})
  void readsEveryDtype(String name) {
    Bundle bundle =
        Bundle.read(suffix -> Bytes.of(Fixtures.path("bundles/" + name + "/ckpt" + suffix)));

    assertThat(bundle.tensors()).containsExactlyEntriesOf(tensors(name));
    for (JsonObject expected : described(name)) {
      BundleEntry entry = bundle.entry(expected.get("key").getAsString());
      assertThat(entry.offset()).isEqualTo(expected.get("offset").getAsLong());
      assertThat(entry.checksum()).isEqualTo((int) expected.get("masked_crc").getAsLong());
    }
  }

  @Test
  void writesTensorFlowsBytes() throws IOException {
    ByteArrayOutputStream data = new ByteArrayOutputStream();

    assertThat(write(tensors("dtypes"), data)).isEqualTo(INDEX);
    assertThat(data.toByteArray()).isEqualTo(DATA);
  }

  @Test
  void keepsTensorsThatFillSeveralBlocksAndPages() throws IOException {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (int i = 0; i < 3000; i++) {
      tensors.put(i + "x".repeat(200), Tensor.ofInts(Shape.of(), i));
    }
    String[] words = IntStream.range(0, 70_000).mapToObj(Integer::toString).toArray(String[]::new);
    tensors.put("words", Tensor.ofStrings(Shape.of(words.length), words));
    tensors.put("no words", Tensor.ofStrings(Shape.of(0)));
    ByteArrayOutputStream data = new ByteArrayOutputStream();
    byte[] index = write(tensors, data);

    assertThat(new V1Table(Bytes.wrap(index)).dataBlocks()).hasSizeGreaterThan(1);
    assertThat(read(index, data.toByteArray()).tensors()).isEqualTo(tensors);
  }

  @Test
  void streamsATensorThatNoArrayCouldHold() throws IOException {
    byte[] page = new byte[1 << 20];
    Bytes zeros = Bytes.paged(IntStream.range(0, 2100).map(i -> page.length).toArray(), i -> page);
    Tensor large = Tensor.of(DType.UINT8, Shape.of(zeros.size()), zeros);
    Bytes index = Bytes.wrap(write(Map.of("w", large), OutputStream.nullOutputStream()));

    Bundle bundle = Bundle.read(suffix -> suffix.equals(Bundle.INDEX_SUFFIX) ? index : zeros);

    assertThat(bundle.tensor("w").shape()).isEqualTo(large.shape());
  }

  @Test
  void noticesEveryChangedOrMissingDataByte() {
    for (int position = 0; position < DATA.length; position++) {
      byte[] changed = DATA.clone();
      changed[position] ^= 1;
      byte[] cut = Bytes.wrap(DATA, 0, position).toArray();

      assertRefused(() -> read(INDEX, changed), DATA_LOSS, "damaged");
      assertRefused(() -> read(INDEX, cut), DATA_LOSS, "truncated");
    }
  }

  @Test
  void aCopyNoticesThatItsSourceChanged() {
    byte[] data = DATA.clone();
    Bundle source = read(INDEX, data);
    data[0] ^= 1;

    assertThatThrownBy(
            () -> new BundleWriter(OutputStream.nullOutputStream()).copy("t/float32", source))
        .isInstanceOf(FedstreamException.class)
        .hasMessageContainingAll("'t/float32'", "checksum");
  }

  @Test
  void refusesEntriesThatDoNotFitTheData() throws IOException {
    int crc = read(INDEX, DATA).entry("t/float32").checksum();
    BundleEntry sound = new BundleEntry("a", DType.FLOAT32, Shape.of(6), 0, 0, 24, crc);
    Map<String, BundleEntry> faults =
        Map.of(
            "overlaps", new BundleEntry("b", DType.FLOAT32, Shape.of(6), 0, 4, 24, crc),
            "shard 1", new BundleEntry("b", DType.FLOAT32, Shape.of(6), 1, 0, 24, crc),
            "outside", new BundleEntry("b", DType.FLOAT32, Shape.of(6), 0, Long.MAX_VALUE, 24, crc),
            "shape", new BundleEntry("b", DType.FLOAT32, Shape.of(1L << 40), 0, 24, 24, crc));
    for (var fault : faults.entrySet()) {
      byte[] index = BundleIndex.encode(List.of(sound, fault.getValue()));

      assertRefused(() -> read(index, DATA), DATA_LOSS, "'b'", fault.getKey());
    }
  }

  @Test
  void refusesHeadersThatItCannotFollow() throws IOException {
    byte[] bigEndian = indexOf(new Framing().number(1, 1).number(2, 1));
    byte[] manyShards = indexOf(new Framing().number(1, Limits.MAX_SHARDS + 1));
    byte[] noShards = indexOf(new Framing());

    assertRefused(() -> read(bigEndian, DATA), INVALID_ARGUMENT, "big-endian");
    assertRefused(() -> read(manyShards, DATA), INVALID_ARGUMENT, "shards is 1025");
    assertRefused(() -> read(noShards, DATA), DATA_LOSS, "header");
  }

  private static byte[] indexOf(Framing header) throws IOException {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    V1TableWriter table = new V1TableWriter(file);
    table.add(new byte[0], Encoded.of(header));
    table.finish();
    return file.toByteArray();
  }

  private static byte[] write(Map<String, Tensor> tensors, OutputStream data) throws IOException {
    BundleWriter writer = new BundleWriter(data);
    for (Map.Entry<String, Tensor> tensor : tensors.entrySet()) {
      writer.add(tensor.getKey(), tensor.getValue());
    }
    return writer.index();
  }

  private static Bundle read(byte[] index, byte[] data) {
    return Bundle.read(suffix -> Bytes.wrap(suffix.equals(Bundle.INDEX_SUFFIX) ? index : data));
  }

  private static Map<String, Tensor> tensors(String name) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    described(name).forEach(each -> tensors.put(each.get("key").getAsString(), tensor(each)));
    return tensors;
  }

  private static Tensor tensor(JsonObject described) {
    DType dtype = DType.named(described.get("dtype").getAsString());
    Shape shape =
        Shape.of(
            described.getAsJsonArray("shape").asList().stream()
                .map(JsonElement::getAsLong)
                .toList());
    if (dtype != DType.STRING) {
      return Tensor.of(dtype, shape, Bytes.wrap(unhex(described.get("stored_hex"))));
    }
    JsonArray strings = described.getAsJsonArray("strings_hex");
    return Tensor.ofByteStrings(shape, strings.asList().stream().map(BundleTest::unhex).toList());
  }

  private static ByteString unhex(JsonElement hex) {
    return ByteString.fromHex(hex.getAsString());
  }

  private static List<JsonObject> described(String name) {
    JsonObject expected = json(name + "/expected.json").getAsJsonObject();
    return Fixtures.objects(expected.getAsJsonArray("tensors_in_data_order")).toList();
  }

  private static JsonElement json(String path) {
    return JsonParser.parseString(new String(Fixtures.bytes("bundles/" + path), UTF_8));
  }
}

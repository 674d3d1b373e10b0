package io.fedstream.format.tensorflow;

import static io.fedstream.format.Fixtures.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.format.Encoded;
import io.fedstream.format.Fixtures;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.Framing;
import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

public class V1FormatTest {
  private static final Format V1 = Formats.TF_CHECKPOINT;

  /** A slice of the int32 tensor "t", with the start and length of each dimension. */
  private record Part(List<Integer> extents, IntStream values) {
    Framing slice() {
      Framing slice = new Framing();
      for (int i = 0; i < extents.size(); i += 2) {
        slice.message(1, new Framing().number(1, extents.get(i)).number(2, extents.get(i + 1)));
      }
      return slice;
    }
  }

  private static Bytes sliced(Shape shape, List<Part> parts) throws IOException {
    Framing dimensions = new Framing();
    shape.dimensions().forEach(size -> dimensions.message(2, new Framing().number(1, size)));
    Framing tensor = new Framing().string(1, "t").message(2, dimensions).number(3, 3);
    parts.forEach(part -> tensor.message(4, part.slice()));
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    V1TableWriter table = new V1TableWriter(file);
    table.add(new byte[0], Encoded.of(new Framing().message(1, new Framing().message(1, tensor))));
    int key = 0;
    for (Part part : parts) {
      Framing values = new Framing();
      part.values().forEach(values::varint);
      Framing saved =
          new Framing()
              .string(1, "t")
              .message(2, part.slice())
              .message(3, new Framing().message(7, values));
      table.add(
          ByteBuffer.allocate(4).putInt(key++).array(),
          Encoded.of(new Framing().message(2, saved)));
    }
    table.finish();
    return Bytes.wrap(file.toByteArray());
  }

  public static void repairChecksum(byte[] file, Range block) {
    CRC32C crc = new CRC32C();
    crc.update(file, (int) block.offset(), (int) block.length() + 1);
    ByteBuffer.wrap(file)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putInt((int) block.end() + 1, V1Table.masked(crc));
  }

  @Test
  void overlapIsFoundEvenWhenTheCountIsRight() throws IOException {
    Bytes file =
        sliced(
            Shape.of(4),
            List.of(
                new Part(List.of(0, 2), IntStream.of(1, 2)),
                new Part(List.of(1, 2), IntStream.of(3, 4))));
    assertRefused(() -> V1.read(file), Code.DATA_LOSS, "'t' overlap");
  }

  @Test
  void aSliceMustLieInsideItsTensor() throws IOException {
    Bytes file = sliced(Shape.of(2), List.of(new Part(List.of(1, 2), IntStream.of(1, 2))));
    assertRefused(() -> V1.read(file), Code.DATA_LOSS, "outside its shape [2]");
  }

  @Test
  void oneSliceForEachElementIsPutTogether() throws IOException {
    int side = 300;
    List<Part> parts = new ArrayList<>();
    for (int i = side * side - 1; i >= 0; i--) {
      parts.add(new Part(List.of(i / side, 1, i % side, 1), IntStream.of(i)));
    }
    assertThat(V1.read(sliced(Shape.of(side, side), parts)).get("t"))
        .isEqualTo(Tensor.ofInts(Shape.of(side, side), IntStream.range(0, side * side).toArray()));
  }

  @Test
  void columnsAndRowsArePutTogetherAcrossPages() throws IOException {
    int side = 500;
    List<Part> parts = new ArrayList<>();
    for (List<Integer> box :
        List.of(List.of(0, 301, 7, 493), List.of(0, 500, 0, 7), List.of(301, 199, 7, 493))) {
      IntStream values =
          IntStream.range(0, box.get(1) * box.get(3))
              .map(i -> (box.get(0) + i / box.get(3)) * side + box.get(2) + i % box.get(3));
      parts.add(new Part(box, values));
    }
    assertThat(V1.read(sliced(Shape.of(side, side), parts)).get("t"))
        .isEqualTo(Tensor.ofInts(Shape.of(side, side), IntStream.range(0, side * side).toArray()));
  }

  @Test
  void anOverlapInALaterPageIsFoundBeforeAnyValueIsRead() throws IOException {
    Bytes file =
        sliced(
            Shape.of(200_000),
            List.of(
                new Part(List.of(0, 150_000), IntStream.range(0, 150_000)),
                new Part(List.of(149_999, 50_000), IntStream.range(0, 50_000))));
    assertRefused(() -> V1.read(file), Code.DATA_LOSS, "'t' overlap");
  }

  @Test
  void floatsInSeveralRunsAreJoinedAcrossPages() {
    byte[] content = new byte[600_000];
    new Random(1).nextBytes(content);
    Framing message = new Framing();
    for (int at = 0; at < content.length; at += 100_000) {
      message.message(5, new Framing().raw(Arrays.copyOfRange(content, at, at + 100_000)));
      message.number(1, 1);
    }
    TensorSpec tensor = new TensorSpec("t", DType.FLOAT32, Shape.of(150_000));

    assertThat(V1Values.decode(tensor, 150_000, Bytes.wrap(message.toArray())))
        .isEqualTo(Bytes.wrap(content));
  }

  @Test
  void integersOfOverTwoGibibytesAreDecodedOnlyWhereTheyAreRead() {
    int pages = 270;
    byte[] ones = new byte[1 << 20];
    Arrays.fill(ones, (byte) 1);
    byte[] last = ones.clone();
    last[last.length - 1] = 42;
    long elements = (long) pages * ones.length;
    List<byte[]> parts = new ArrayList<>();
    parts.add(new Framing().open(10, elements).toArray());
    IntStream.range(0, pages).forEach(page -> parts.add(page == pages - 1 ? last : ones));
    AtomicInteger loads = new AtomicInteger();
    Bytes message =
        Bytes.paged(
            parts.stream().mapToInt(part -> part.length).toArray(),
            page -> {
              loads.incrementAndGet();
              return parts.get(page);
            });

    Bytes content =
        V1Values.decode(new TensorSpec("t", DType.INT64, Shape.of(elements)), elements, message);

    assertThat(content.size()).isGreaterThan(1L << 31);
    assertThat(content.numberAt(content.size() - 8, 8)).isEqualTo(42);
    assertThat(content.numberAt(1L << 31, 8)).isEqualTo(1);
    assertThat(loads.get()).isLessThan(pages + 5);
  }

  @Test
  void aHugeShapeIsNotAllocatedForFewValues() throws IOException {
    int side = 1 << 20;
    Bytes file =
        sliced(Shape.of(side, side), List.of(new Part(List.of(0, side, 0, side), IntStream.of(1))));
    assertRefused(() -> V1.read(file), Code.DATA_LOSS, "has 1 values", "1099511627776");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"too-few-values", "tensor-content", "no-data", "slice-gap", "duplicate-name"})
  void anUndecodableTensorFailsOnlyWhenAskedFor(String name) {
    Bytes file = Bytes.wrap(Fixtures.bytes("fcp/v1-damaged/" + name + ".ckpt"));
    Layout layout = V1.layout(file);
    assertThat(layout.tensors()).extracting(TensorSpec::name).containsExactly("w");
    assertRefused(() -> layout.content(0, file), Code.DATA_LOSS, "'w'");
  }

  @Test
  void aSnappyBlockCannotClaimMoreThanItCouldHold() {
    byte[] file = Fixtures.bytes("fcp/v1-variants/snappy.ckpt");
    Range block = new V1Table(Bytes.wrap(file)).dataBlocks().get(0);
    System.arraycopy(new Framing().varint(Integer.MAX_VALUE).toArray(), 0, file, 0, 5);
    repairChecksum(file, block);
    assertRefused(() -> V1.read(Bytes.wrap(file)), Code.DATA_LOSS, "claims to hold 2147483647");
  }

  @Test
  void uint64IsWrittenAsRestoreReadsIt() {
    byte[] file = Fixtures.bytes("fcp/v1-variants/uint64.ckpt");
    assertThat(V1.toBytes(V1.read(Bytes.wrap(file)))).isEqualTo(file);
  }

  @Test
  void decodedContentMaySpanPages() {
    Map<String, Tensor> tensors =
        Map.of("t", Tensor.ofLongs(Shape.of(100_000), new Random(1).longs(100_000).toArray()));
    assertThat(V1.read(Bytes.wrap(V1.toBytes(tensors)))).isEqualTo(tensors);
  }
}

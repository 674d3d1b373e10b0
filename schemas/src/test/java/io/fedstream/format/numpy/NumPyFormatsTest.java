package io.fedstream.format.numpy;

import static io.fedstream.format.Fixtures.assertRefused;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import io.fedstream.format.Fixtures;
import io.fedstream.format.Formats;
import io.fedstream.format.Framing;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NumPyFormatsTest {
  private static Bytes fixture(String name) {
    return Bytes.wrap(Fixtures.bytes("numpy/" + name));
  }

  private static void assertCounts(Tensor tensor, DType dtype, long... shape) {
    assertThat(tensor.spec("t")).isEqualTo(new TensorSpec("t", dtype, Shape.of(shape)));
    assertThat(
            LongStream.range(0, tensor.shape().elements())
                .filter(i -> tensor.doubleAt(i) != i)
                .findFirst())
        .isEmpty();
  }

  private static byte[] npy(String header, byte[] data) {
    return new Framing()
        .raw("\223NUMPY\1\0".getBytes(ISO_8859_1))
        .fixed(header.length(), 2)
        .raw(header.getBytes(ISO_8859_1))
        .raw(data)
        .toArray();
  }

  @ParameterizedTest
  @ValueSource(strings = {"stored.npz", "deflated.npz", "piped.npz"})
  void everyLayoutInAnArchiveReadsRowMajor(String name) {
    Map<String, Tensor> tensors = Formats.detect(fixture(name)).read(fixture(name));

    assertThat(tensors.keySet())
        .containsExactly(
            "plain",
            "fortran",
            "big",
            "fortran-big",
            "bytes",
            "a/é",
            "scalar",
            "empty",
            "mask",
            "complex");
    assertCounts(tensors.get("plain"), DType.FLOAT32, 2, 3, 4);
    assertCounts(tensors.get("fortran"), DType.FLOAT64, 2, 3, 4);
    assertCounts(tensors.get("big"), DType.INT16, 2, 3, 4);
    assertCounts(tensors.get("fortran-big"), DType.FLOAT16, 2, 3, 4);
    assertCounts(tensors.get("bytes"), DType.UINT8, 2, 3, 4);
    assertCounts(tensors.get("a/é"), DType.UINT64, 2, 3, 4);
    assertCounts(tensors.get("empty"), DType.FLOAT32, 0, 3);
    assertThat(tensors.get("scalar")).isEqualTo(Tensor.ofLongs(Shape.of(), 7));
    assertThat(tensors.get("mask").content().toArray()).containsExactly(1, 0);
    assertThat(tensors.get("complex").content())
        .isEqualTo(Tensor.ofFloats(Shape.of(2), 1, 2).content());
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void eachVersionReads(int version) {
    Bytes file = fixture("version" + version + ".npy");
    assertCounts(Formats.detect(file).read(file).get("arr_0"), DType.FLOAT16, 2, 3, 4);
  }

  @ParameterizedTest
  @CsvSource({
    "pickle.npz, pickled",
    "pickle.npy, pickled",
    "fields.npy, named fields",
    "text.npy, U2"
  })
  void whatIsNotNumbersIsRefused(String name, String words) {
    assertRefused(
        () -> Formats.detect(fixture(name)).read(fixture(name)), Code.INVALID_ARGUMENT, words);
  }

  @Test
  void otherWritersMayOrderAndSpaceTheHeader() {
    byte[] file =
        npy("{\"shape\":(3L,),\"fortran_order\" : False,\"descr\":\"u1\"}\n", new byte[] {0, 1, 2});
    assertCounts(Formats.NPY.read(Bytes.wrap(file)).get("arr_0"), DType.UINT8, 3);
  }

  @Test
  void aShapeThatTheBytesDoNotFillIsDamage() {
    byte[] file =
        npy("{'descr': '<f4', 'fortran_order': False, 'shape': (4000000000,), }", new byte[8]);
    assertRefused(() -> Formats.NPY.read(Bytes.wrap(file)), Code.DATA_LOSS, "16000000000", "has 8");
  }

  @Test
  void aLargeFortranArrayIsReadOnceFromFrontToBack() {
    int rows = 1201;
    int columns = 2003;
    ByteBuffer data = ByteBuffer.allocate(4 * rows * columns);
    for (int i = 0; i < rows * columns; i++) {
      data.putInt(i % rows * columns + i / rows);
    }
    byte[] file =
        npy("{'descr': '>i4', 'fortran_order': True, 'shape': (1201, 1, 2003), }", data.array());
    int[] lengths =
        IntStream.iterate(file.length, left -> left > 0, left -> left - 100_000)
            .map(left -> Math.min(left, 100_000))
            .toArray();
    List<Integer> loads = new ArrayList<>();
    Bytes paged =
        Bytes.paged(
            lengths,
            page -> {
              loads.add(page);
              return Arrays.copyOfRange(file, page * 100_000, page * 100_000 + lengths[page]);
            });

    assertCounts(Formats.NPY.read(paged).get("arr_0"), DType.INT32, rows, 1, columns);
    assertThat(loads).isSorted().doesNotHaveDuplicates();
  }

  @ParameterizedTest
  @ValueSource(strings = {"stored.npz", "deflated.npz"})
  void noChangedByteGivesOtherValues(String name) {
    byte[] file = fixture(name).toArray();
    List<Tensor> original = List.copyOf(Formats.NPZ.read(fixture(name)).values());
    int refused = 0;
    for (int at = 0; at < file.length; at++) {
      byte[] changed = file.clone();
      changed[at] ^= 0x10;
      try {
        assertThat(Formats.NPZ.read(Bytes.wrap(changed)).values())
            .as("byte %d", at)
            .containsExactlyElementsOf(original);
      } catch (FedstreamException e) {
        refused++;
      }
    }
    assertThat(refused).isGreaterThan(file.length / 3);
  }
}

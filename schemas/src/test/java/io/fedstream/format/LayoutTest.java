package io.fedstream.format;

import static io.fedstream.format.FormatsTest.update;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import io.fedstream.format.Fixtures.Fixture;
import io.fedstream.format.numpy.ArrayLayout;
import io.fedstream.format.tensorflow.V1FormatTest;
import io.fedstream.format.tensorflow.V1Table;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class LayoutTest {
  private static final long SEED = Long.getLong("fedstream.seed", 1);
  private static final int MUTATIONS = Integer.getInteger("fedstream.mutations", 300);
  private static final String FORMATS = "io.fedstream.format.FormatsTest#formats";

  private static Bytes file(Format format, Map<String, Tensor> tensors) {
    return Bytes.wrap(format.toBytes(tensors));
  }

  @ParameterizedTest
  @MethodSource(FORMATS)
  void theNextUpdatesFloatsAreNotCopied(Format format) {
    Layout layout = format.layout(file(format, update(1, 200)));
    Map<String, Tensor> next = update(-7, 9000);
    byte[] array = format.toBytes(next);

    assertThat(layout.fits(Bytes.wrap(array))).isEqualTo(!(layout instanceof ArrayLayout));
    assertThat(layout.content(0, Bytes.wrap(array))).isEqualTo(next.get("w").content());
    assertThat(layout.content(1, Bytes.wrap(array))).isEqualTo(next.get("n").content());
    assertThat(layout.content(0, Bytes.wrap(array)).run(0).array()).isSameAs(array);
  }

  @ParameterizedTest
  @MethodSource(FORMATS)
  void anotherHeaderDoesNotFit(Format format) {
    Tensor tensor = Tensor.ofFloats(Shape.of(1, 2), 1, 2);
    Bytes file = file(format, Map.of("a", tensor));
    Layout layout = format.layout(file);

    assertThat(layout.fits(file(format, Map.of("b", tensor)))).isFalse();
    assertThat(layout.fits(file(format, Map.of("a", Tensor.ofFloats(Shape.of(2, 1), 1, 2)))))
        .isFalse();
    assertThat(layout.fits(file(format, Map.of("a", Tensor.ofInts(Shape.of(1, 2), 1, 2)))))
        .isFalse();
    assertThat(layout.fits(file.slice(0, file.size() - 1))).isFalse();
    assertThat(layout.fits(Bytes.concat(List.of(file.toArray(), new byte[1])))).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"tf-checkpoint", "fcp"})
  void noFlippedBitGetsPastV1(String name) {
    Format format = Formats.named(name);
    byte[] file = format.toBytes(update(1, 1));
    Layout layout = format.layout(Bytes.wrap(file));
    for (int i = 0; i < file.length; i++) {
      byte[] changed = file.clone();
      changed[i] ^= 1;
      assertThat(layout.fits(Bytes.wrap(changed))).as("byte %s", i).isFalse();
    }
  }

  /** V1 mutants get fresh checksums, or few would reach the code behind the checksum. */
  @ParameterizedTest
  @MethodSource("io.fedstream.format.FixturesTest#small")
  void mutantsAreReadOrRefusedAndFitOnlyWithTheSameResult(Fixture fixture) {
    Format format = FixturesTest.formatOf(fixture);
    byte[] original = fixture.bytes();
    Layout layout = format.layout(Bytes.wrap(original));
    List<Range> blocks =
        format.equals(Formats.TF_CHECKPOINT)
            ? new V1Table(Bytes.wrap(original)).dataBlocks()
            : List.of();
    Random random = new Random(SEED + fixture.path().hashCode());
    for (int i = 0; i < MUTATIONS; i++) {
      Bytes mutant = mutate(original.clone(), blocks, random);
      try {
        outcome(() -> Formats.detect(mutant).read(mutant));
        Object fresh = outcome(() -> contents(format.layout(mutant), mutant));
        if (layout.fits(mutant)) {
          assertThat(outcome(() -> contents(layout, mutant))).isEqualTo(fresh);
        }
      } catch (RuntimeException | AssertionError e) {
        throw new AssertionError("seed " + SEED + ", mutant " + i, e);
      }
    }
  }

  private static Bytes mutate(byte[] file, List<Range> blocks, Random random) {
    for (int edits = 1 + random.nextInt(3); edits > 0; edits--) {
      int at = random.nextInt(file.length);
      int length = Math.min(1 + random.nextInt(10), file.length - at);
      switch (random.nextInt(5)) {
        case 0 -> file[at] ^= (byte) (1 << random.nextInt(8));
        case 1 -> file[at] = (byte) random.nextInt(256);
        case 2 -> file[at] += (byte) (random.nextBoolean() ? 1 : -1);
        case 3 -> Arrays.fill(file, at, at + length, (byte) (random.nextBoolean() ? 0 : -1));
        default ->
            System.arraycopy(file, random.nextInt(file.length - length + 1), file, at, length);
      }
    }
    blocks.forEach(block -> V1FormatTest.repairChecksum(file, block));
    return Bytes.wrap(file, 0, random.nextInt(10) == 0 ? random.nextInt(file.length) : file.length);
  }

  private static List<Object> contents(Layout layout, Bytes file) {
    List<Object> contents = new ArrayList<>(layout.tensors());
    for (int i = 0; i < layout.tensors().size(); i++) {
      TensorSpec spec = layout.tensors().get(i);
      contents.add(Tensor.of(spec.dtype(), spec.shape(), layout.content(i, file)));
    }
    return contents;
  }

  private static Object outcome(Supplier<Object> action) {
    try {
      return action.get();
    } catch (FedstreamException e) {
      return e.getMessage();
    }
  }
}

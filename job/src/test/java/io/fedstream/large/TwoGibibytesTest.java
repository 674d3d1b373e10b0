package io.fedstream.large;

import static io.fedstream.round.harness.Starts.rule;
import static io.fedstream.round.harness.Starts.sum;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.aggregate.Addend;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.client.Starts;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Sizes and indexes that do not fit an int. The bytes are one page that repeats. */
class TwoGibibytesTest {
  private static final byte[] ZEROS = new byte[Chunk.BYTES];
  private static final int PAGES = 4800;

  @Test
  void aNanIsFoundPastElementTwoToThe31() {
    byte[] last = ZEROS.clone();
    last[11] = 0x7e;

    assertThat(Finite.firstViolation(DType.FLOAT16, endingIn(last)))
        .isEqualTo((PAGES - 1L) * ZEROS.length / 2 + 5)
        .isGreaterThan(1L << 31);
  }

  @Test
  void theLastSliceTakesItsElementsFromPastTwoToThe31() {
    byte[] last = new byte[ZEROS.length];
    new Random(1).nextBytes(last);
    Bytes content = endingIn(last);
    TensorSpec tensor = new TensorSpec("w", DType.INT16, Shape.of(content.size() / 2));
    List<Slice> slices = RoundSpec.of(Starts.ofTensors(List.of(tensor)).build()).plan().slices();
    Slice slice = slices.get(slices.size() - 1);

    Sums sums = slice.zeros();
    slice.fold(Addend.plain(new Bytes[] {content}, 3), sums);

    assertThat(slice.runs().get(0).first()).isGreaterThan(1L << 31);
    assertThat(slice.finish(sums, run -> 3).bytes())
        .isEqualTo(ByteBuffer.wrap(last, last.length - slice.valueBytes(), slice.valueBytes()));
  }

  @Test
  void anUpdateOverTheLimitIsRefusedUnreadWithBothSizes() {
    Rig rig = new Rig(1);
    rig.limit(limits -> limits.setUpdateBytes(2_200_000_000L));
    rig.ask(1, sum());
    for (int i = 0; i < 2500; i++) {
      rig.send(Draft.of("a", ZEROS).with(Headers.UPLOAD, "u").with(Headers.CHUNK, i + "/2500"));
    }
    rig.run();

    assertThat(rig.out().receipts())
        .singleElement()
        .satisfies(
            receipt -> {
              assertThat(receipt.getCause()).isEqualTo(Cause.OVER_LIMIT);
              assertThat(receipt.getMessage()).contains("2200500000", "2200000000");
            });
    assertThat(rig.log().reads()).isZero();
  }

  @ParameterizedTest
  @CsvSource({
    "tf-checkpoint, float32, 2500001030, 2147483647",
    "tf-checkpoint, int16, 6250001030, 2147483647",
    "fcp, float32, 2500001030, 2147483647",
    "fcp-checkpoint, float32, 2500000000, 2147482623"
  })
  void aResultThatProtobufCannotHoldRefusesTheStart(
      String format, String dtype, String size, String limit) {
    Rig rig = new Rig(1);
    rig.limit(limits -> limits.setStateBytes(1L << 40));

    Event answer = rig.ask(1, rule("mean", dtype, 625_000_000, "'outputFormat': '" + format + "'"));

    assertThat(answer.getCode()).isEqualTo(Code.INVALID_ARGUMENT);
    assertThat(answer.getMessage()).contains(size, limit, "use safetensors");
  }

  private static Bytes endingIn(byte[] last) {
    int[] lengths = new int[PAGES];
    Arrays.fill(lengths, ZEROS.length);
    return Bytes.paged(lengths, page -> page == PAGES - 1 ? last : ZEROS);
  }
}

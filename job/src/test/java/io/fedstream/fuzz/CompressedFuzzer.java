package io.fedstream.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.client.Starts;
import io.fedstream.proto.Compression;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import io.fedstream.round.harness.Draft;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.CompressedForm;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The input's first byte chooses a compressed round, and the rest fills the parts of an update.
 * Whether that counts or not, the round must have a result.
 */
public final class CompressedFuzzer {
  private static final List<DType> DTYPES =
      List.of(DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64);

  private CompressedFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) {
    int choice = input.length == 0 ? 0 : input[0];
    TensorSpec tensor = new TensorSpec("w", DTYPES.get(choice & 3), Shape.of(300));
    Start.Builder start =
        Starts.ofTensors(List.of(tensor)).setBase("none").setReproducible((choice & 4) != 0);
    start.setCompression(
        (choice & 8) == 0
            ? Compression.newBuilder().setInt8(Compression.Int8.getDefaultInstance())
            : Compression.newBuilder().setTopK(Compression.TopK.newBuilder().setShare(0.005)));
    if ((choice & 16) != 0) {
      start.getRuleBuilder().setMedian(Rule.Median.getDefaultInstance());
    }
    CompressedForm form = CompressedForm.of(start.getCompression());
    Map<String, Tensor> parts = new HashMap<>();
    int from = 1;
    for (TensorSpec part : List.of(form.guide(tensor), form.values(tensor))) {
      int to = from + (int) part.byteSize();
      byte[] bytes = Arrays.copyOfRange(Arrays.copyOf(input, to), from, to);
      parts.put(part.name(), Tensor.of(part.dtype(), part.shape(), Bytes.wrap(bytes)));
      from = to;
    }

    FuzzedRound round = new FuzzedRound();
    assertThat(round.start(start)).isTrue();
    round.rig.send(Draft.of("a", parts).chunks("u", 3));
    round.rig.send(
        Draft.of(
            "b",
            Map.of(
                "w",
                Tensor.of(
                    tensor.dtype(),
                    tensor.shape(),
                    Bytes.wrap(new byte[(int) tensor.byteSize()])))));
    round.finish();
    assertThat(round.rig.out().hasResult(1)).isTrue();
  }
}

package io.fedstream.bench;

import io.fedstream.aggregate.Addend;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Chunk;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** Updates a second, for one float32 tensor that lies unaligned in chunks, as it does in a lane. */
@State(Scope.Thread)
@Fork(2)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
public class KernelBenchmark {
  private static final int HEADER_BYTES = 61;

  @Param({"10000", "45000000"})
  public int bytes;

  private final double[] weights = {3};
  private Bytes[] contents;
  private List<Slice> slices;
  private List<Sums> sums;
  private List<Slice> exactSlices;
  private List<Sums> exactSums;

  @Setup
  public void makeUpdate() {
    Random random = new Random(1);
    ByteBuffer file = ByteBuffer.allocate(HEADER_BYTES + bytes).order(ByteOrder.LITTLE_ENDIAN);
    for (file.position(HEADER_BYTES); file.hasRemaining(); ) {
      file.putFloat((float) random.nextGaussian());
    }
    List<byte[]> chunks = new ArrayList<>();
    for (int from = 0; from < file.capacity(); from += Chunk.BYTES) {
      chunks.add(
          Arrays.copyOfRange(file.array(), from, Math.min(file.capacity(), from + Chunk.BYTES)));
    }
    contents = new Bytes[] {Bytes.concat(chunks).slice(HEADER_BYTES, bytes)};
    TensorSpec tensor = new TensorSpec("w", DType.FLOAT32, Shape.of(bytes / Float.BYTES));
    slices =
        new Plan(List.of(tensor), List.of(), List.of(new Plan.Output(tensor, Folds.MEAN, 0, 0)))
            .slices();
    sums = slices.stream().map(Slice::zeros).toList();
    exactSlices =
        new Plan(
                List.of(tensor),
                List.of(),
                List.of(new Plan.Output(tensor, Folds.MEAN.reproducible(), 0, 0)))
            .slices();
    exactSums = exactSlices.stream().map(Slice::zeros).toList();
  }

  @Benchmark
  public Object fold() {
    return fold(slices, sums);
  }

  @Benchmark
  public Object reproducible() {
    return fold(exactSlices, exactSums);
  }

  private Object fold(List<Slice> cuts, List<Sums> totals) {
    for (int i = 0; i < cuts.size(); i++) {
      cuts.get(i).fold(Addend.plain(contents, weights), totals.get(i));
    }
    return totals;
  }

  @Benchmark
  public Object checkAndFold() {
    return Finite.firstViolation(DType.FLOAT32, contents[0]) < 0 ? fold() : null;
  }
}

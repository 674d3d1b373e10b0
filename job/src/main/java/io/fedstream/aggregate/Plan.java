package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.aggregate.rule.Fold;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What a round computes.
 *
 * @param inputs the tensors that every update must hold
 * @param weightInputs the inputs that hold an update's weights; if there are none, it has one
 *     weight, which comes from outside its tensors
 */
public record Plan(List<TensorSpec> inputs, List<Integer> weightInputs, List<Output> outputs) {
  /** In place of an index into an update's weights: every update weighs 1. */
  public static final int UNWEIGHTED = -1;

  // 256 KiB fits a core's cache, and is no "humongous" object to the G1 collector.
  private static final int WORDS_PER_SLICE = 32_768;

  private static final int RUNS_PER_SLICE = 4_096;
  private static final int WORDS_ACROSS = 2 << 20;
  private static final int MIN_WORDS_ACROSS = 8;

  /** A result tensor: {@code rule} over the input, and by the weight, with these indexes. */
  public record Output(TensorSpec spec, Fold rule, int input, int weight) {}

  public int weightsPerUpdate() {
    return Math.max(1, weightInputs.size());
  }

  /** The size of one lane's accumulators. It allocates nothing, so it can judge any shape. */
  public BigInteger accumulatorBytes() {
    BigInteger bytes = BigInteger.ZERO;
    for (Output output : outputs) {
      BigInteger elements = BigInteger.valueOf(output.spec().shape().elements());
      bytes = bytes.add(elements.multiply(BigInteger.valueOf((long) Long.BYTES * words(output))));
    }
    return bytes;
  }

  /** Cuts the outputs into slices. Stored accumulators depend on the cuts staying as they are. */
  public List<Slice> slices() {
    return slices(WORDS_PER_SLICE);
  }

  /** Cuts the outputs finely enough that this many clients' values of a slice fit in memory. */
  List<Slice> slicesAcross(int clients) {
    return slices(Math.max(MIN_WORDS_ACROSS, Math.min(WORDS_PER_SLICE, WORDS_ACROSS / clients)));
  }

  /** Cuts the slices' values, end to end, into the outputs. */
  public Map<String, Tensor> tensors(Bytes values) {
    return tensors(outputs.stream().map(Output::spec).toList(), values);
  }

  /** Cuts values that lie end to end into these tensors. */
  public static Map<String, Tensor> tensors(List<TensorSpec> specs, Bytes values) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    long position = 0;
    for (TensorSpec tensor : specs) {
      tensors.put(
          tensor.name(),
          Tensor.of(tensor.dtype(), tensor.shape(), values.slice(position, tensor.byteSize())));
      position += tensor.byteSize();
    }
    return tensors;
  }

  private List<Slice> slices(int wordsPerSlice) {
    List<Slice> slices = new ArrayList<>();
    List<Slice.Run> runs = new ArrayList<>();
    int room = wordsPerSlice;
    for (int index = 0; index < outputs.size(); index++) {
      Output output = outputs.get(index);
      int words = words(output);
      long elements = output.spec().shape().elements();
      for (long first = 0; first < elements; ) {
        if (room < words || runs.size() == RUNS_PER_SLICE) {
          slices.add(new Slice(runs));
          runs.clear();
          room = wordsPerSlice;
        }
        int count = (int) Math.min(elements - first, room / words);
        runs.add(
            new Slice.Run(
                index,
                output.rule(),
                inputs.get(output.input()).dtype(),
                output.spec().dtype(),
                first,
                count));
        first += count;
        room -= count * words;
      }
    }
    if (!runs.isEmpty()) {
      slices.add(new Slice(runs));
    }
    return slices;
  }

  private int words(Output output) {
    return output.rule().kernels(inputs.get(output.input()).dtype(), output.spec().dtype()).stream()
        .mapToInt(Kernel::words)
        .sum();
  }
}

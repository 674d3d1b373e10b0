package io.fedstream.aggregate;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.rule.Fold;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;

/** Reduces one tensor as the job does: in slices, over two lanes, from chunks of odd sizes. */
public final class Folding {
  record Update(Tensor tensor, double weight) {}

  record Result(Tensor tensor, boolean overflowed) {}

  private static final int LANES = 2;

  private Folding() {}

  static Result reduce(Fold rule, List<Update> updates) {
    return reduce(rule, updates.get(0).tensor().dtype(), updates);
  }

  /** Runs twice, the second time from chunks and with a save and restore in the middle. */
  static Result reduce(Fold rule, DType output, List<Update> updates) {
    TensorSpec input = updates.get(0).tensor().spec("x");
    Plan.Output result = new Plan.Output(new TensorSpec("y", output, input.shape()), rule, 0, 0);
    Plan plan = new Plan(List.of(input), List.of(), List.of(result));

    Result undisturbed = run(plan, updates, UnaryOperator.identity(), UnaryOperator.identity());
    assertThat(run(plan, updates, Folding::inChunks, Folding::restored)).isEqualTo(undisturbed);
    return undisturbed;
  }

  /** Chunks of 1 to 29 bytes, so that elements straddle their ends. */
  public static Bytes inChunks(Bytes content) {
    List<byte[]> chunks = new ArrayList<>();
    for (long at = 0; at < content.size(); ) {
      long length = Math.min(1 + 11L * chunks.size() % 29, content.size() - at);
      chunks.add(content.slice(at, length).toArray());
      at += length;
    }
    return Bytes.concat(chunks);
  }

  /** Holds the low bits of each value. */
  public static Tensor ofBits(DType dtype, long... values) {
    byte[] content = new byte[values.length * dtype.size()];
    for (int i = 0; i < content.length; i++) {
      content[i] = (byte) (values[i / dtype.size()] >> (Byte.SIZE * (i % dtype.size())));
    }
    return Tensor.of(dtype, Shape.of(values.length), Bytes.wrap(content));
  }

  public static Tensor ofReals(DType dtype, double... values) {
    return ofBits(dtype, Arrays.stream(values).mapToLong(value -> bits(dtype, value)).toArray());
  }

  private static long bits(DType dtype, double value) {
    ByteBuffer bits = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    Floats.put(dtype, value, bits);
    return bits.getLong(0);
  }

  private static Sums restored(Sums sums) {
    return Sums.fromBytes(ByteBuffer.wrap(sums.copy().toBytes()));
  }

  private static Result run(
      Plan plan, List<Update> updates, UnaryOperator<Bytes> transport, UnaryOperator<Sums> midway) {
    double totalWeight = updates.stream().mapToDouble(Update::weight).reduce(0, Double::sum);
    List<Bytes> contents =
        updates.stream().map(u -> transport.apply(u.tensor().content())).toList();
    List<byte[]> values = new ArrayList<>();
    boolean overflowed = false;
    for (Slice slice : plan.slices()) {
      Sums[] lanes = {slice.zeros(), slice.zeros()};
      for (int i = 0; i < updates.size(); i++) {
        double[] weight = {updates.get(i).weight()};
        slice.fold(Addend.plain(new Bytes[] {contents.get(i)}, weight), lanes[i % LANES]);
        if (i == updates.size() / 2) {
          Arrays.setAll(lanes, lane -> midway.apply(lanes[lane]));
        }
      }
      slice.add(lanes[0], lanes[1]);
      Slice.Values finished = slice.finish(lanes[0], run -> totalWeight);
      byte[] bytes = new byte[finished.bytes().remaining()];
      finished.bytes().get(bytes);
      values.add(bytes);
      overflowed |= !finished.overflowedOutputs().isEmpty();
    }
    TensorSpec spec = plan.outputs().get(0).spec();
    return new Result(Tensor.of(spec.dtype(), spec.shape(), Bytes.concat(values)), overflowed);
  }
}

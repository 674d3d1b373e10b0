package io.fedstream.round.reduce;

import io.fedstream.aggregate.Changes;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Term;
import io.fedstream.round.proto.Norm;
import io.fedstream.round.shard.Shard;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Chunk;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Measures the change to the base of one member after another, a page at a time. */
final class NormReader {
  private final Recipe recipe;
  private final MemberReader reader;
  private final IntFunction<@Nullable Tensor> base;
  private final Iterator<Integer> members;
  private final Changes changes = new Changes();
  private final List<Norm> norms = new ArrayList<>();
  private @Nullable Reading reading;

  NormReader(Shard shard, List<Integer> members) {
    this.recipe = shard.recipe();
    this.reader = new MemberReader(shard, /* inWindows= */ false);
    // Each member is held against the whole base.
    this.base = Windows.subtracted(shard, reader.room());
    this.members = members.iterator();
  }

  boolean isDone() {
    return reading == null && !members.hasNext();
  }

  /** Of the members that are done. The caller may empty it. */
  List<Norm> norms() {
    return norms;
  }

  /** Returns the cost. */
  long step() {
    if (reading == null) {
      reading = new Reading(members.next());
    }
    long cost = reading.step();
    if (reading.tensors.isEmpty()) {
      Term.Size size = Term.Size.of(recipe, reading.squares);
      norms.add(
          Norm.newBuilder()
              .setMember(reading.member)
              .setSquared(size.whole())
              .setSquaredOfReweighted(size.reweighted())
              .build());
      reading.contents.close();
      reading = null;
    }
    return cost;
  }

  private final class Reading {
    final int member;
    final MemberReader.Contents contents;
    final double[] squares = new double[recipe.parts().size()];
    final Deque<Integer> tensors;
    private @Nullable Bytes content;
    private long first;

    Reading(int member) {
      this.member = member;
      this.contents = reader.open(member);
      this.tensors =
          IntStream.range(0, squares.length)
              .filter(i -> recipe.parts().get(i).isFloat())
              .boxed()
              .sorted(Comparator.comparingInt(contents.layout()::placeInFile))
              .collect(Collectors.toCollection(ArrayDeque::new));
    }

    long step() {
      Integer tensor = tensors.peek();
      if (tensor == null) {
        return Chunk.BYTES;
      }
      TensorSpec spec = recipe.parts().get(tensor).input();
      content = content == null ? contents.of(tensor) : content;
      boolean isChange =
          recipe.parts().get(tensor).isCompressed() && reader.member(member).getCompressed();
      squares[tensor] +=
          changes.squaredNorm(spec.dtype(), content, isChange ? null : base.apply(tensor), first);
      long count = Math.min(Changes.PAGE_ELEMENTS, spec.shape().elements() - first);
      first += count;
      if (first == spec.shape().elements()) {
        tensors.remove();
        content = null;
        first = 0;
      }
      return (count + 256) * Double.BYTES;
    }
  }
}

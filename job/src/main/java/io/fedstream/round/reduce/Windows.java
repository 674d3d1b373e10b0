package io.fedstream.round.reduce;

import io.fedstream.aggregate.Gathering;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.Term;
import io.fedstream.aggregate.Window;
import io.fedstream.proto.Member;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.prepare.StartingPoint;
import io.fedstream.round.proto.Norm;
import io.fedstream.round.shard.Division;
import io.fedstream.round.shard.Shard;
import io.fedstream.round.spec.Staleness;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Chunk;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Cuts slices into windows that fit a shard's room, and copies the members' values of each. */
final class Windows {
  /** Of one member, so that copying it is a short step. */
  private static final int MAX_COPY_BYTES = 8 << 20;

  /** What it costs to read a member at all. */
  private static final int MIN_COST = 16 << 10;

  private final Shard shard;
  private final MemberReader reader;
  private final Gathering gathering;
  private final List<Slice> slices;
  private final IntFunction<@Nullable Tensor> base;
  private final Map<Integer, Term.Size> sizes = new HashMap<>();
  private final List<byte[]> copies = new ArrayList<>();

  Windows(Shard shard, MemberReader reader, List<Norm> norms) {
    this.shard = shard;
    this.reader = reader;
    this.gathering = Division.gathering(shard.spec());
    this.slices = gathering.slices(shard.manifest().getMembersCount());
    this.base =
        shard.spec().aggregation().recipe().filter(Recipe::scales).isPresent()
            ? subtracted(shard, 0)
            : output -> null;
    norms.forEach(
        norm ->
            sizes.put(
                norm.getMember(), new Term.Size(norm.getSquared(), norm.getSquaredOfReweighted())));
  }

  /** By output: the base, unless updates are changes to it already. */
  static IntFunction<@Nullable Tensor> subtracted(Shard shard, long keptBytes) {
    if (shard.recipe().deltas()) {
      return output -> null;
    }
    Map<String, Tensor> base = new StartingPoint(shard).base(keptBytes);
    List<Recipe.Part> parts = shard.recipe().parts();
    return output ->
        parts.get(output).isFloat() ? base.get(parts.get(output).input().name()) : null;
  }

  Gathering gathering() {
    return gathering;
  }

  List<Slice> slices() {
    return slices;
  }

  Term term(int index) {
    Member member = reader.member(index);
    if (shard.spec().aggregation().recipe().isEmpty()) {
      return Term.unscaled(Members.weights(member));
    }
    Staleness staleness = shard.spec().staleness();
    double discount =
        staleness == null ? 1 : staleness.discount(shard.manifest().getRound(), member.getBase());
    return Term.of(
        shard.recipe(),
        member.getWeight(),
        discount,
        shard.work().getOrigins(index).getLoss(),
        sizes.getOrDefault(index, new Term.Size(0, 0)));
  }

  /** At least one slice, and as many more as leave room for this many copies, base and sums. */
  Window from(int first, int end, int members) {
    boolean holdsMore = !gathering.sorts() || shard.spec().needsBase();
    int last = first;
    for (long copy = 0, held = 0; last < end; last++) {
      int bytes = gathering.storedBytes(slices.get(last));
      copy += bytes;
      held += (long) bytes * members + (holdsMore ? 2 * slices.get(last).accumulatorBytes() : 0);
      if (last > first && (copy > MAX_COPY_BYTES || held > reader.room())) {
        break;
      }
    }
    return new Window(gathering, slices.subList(first, last), base);
  }

  /** Some members' copies of a window. It reuses the arrays of the batch before it. */
  final class Batch {
    private final Window window;
    private final List<Integer> members;
    private final Window.Values[] values;
    private final Iterator<Integer> unread;

    Batch(Window window, List<Integer> members) {
      this.window = window;
      this.members = members;
      this.values = new Window.Values[members.size()];
      // The log is read quickest from front to back.
      this.unread =
          IntStream.range(0, members.size())
              .boxed()
              .sorted(Comparator.comparing(members::get))
              .toList()
              .iterator();
      copies.addAll(Collections.nCopies(Math.max(0, members.size() - copies.size()), new byte[0]));
    }

    boolean isWhole() {
      return !unread.hasNext();
    }

    /** Returns the cost. */
    long readNext() {
      int place = unread.next();
      if (copies.get(place).length < window.bytes()) {
        copies.set(place, new byte[window.bytes()]);
      }
      int index = members.get(place);
      try (MemberReader.Contents contents = reader.open(index)) {
        window.copy(contents::of, contents.layout()::placeInFile, copies.get(place));
        values[place] =
            new Window.Values(copies.get(place), term(index), reader.member(index).getCompressed());
        return MIN_COST + Math.max(window.bytes(), Math.min(Chunk.BYTES, contents.update().size()));
      }
    }

    List<Window.Values> values() {
      return Arrays.asList(values);
    }
  }
}

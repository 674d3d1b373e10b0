package io.fedstream.round.prepare;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.Slice;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Address;
import io.fedstream.round.proto.Origin;
import io.fedstream.round.proto.Turn;
import io.fedstream.round.shard.Division;
import io.fedstream.round.shard.Orders;
import io.fedstream.round.shard.Pass;
import io.fedstream.round.shard.Shard;
import io.fedstream.wire.Chunk;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Tells every shard the round's members, and then finds and checks the base and the optimiser's
 * state. Shards learn where those lie, and read only their own parts. The cursor counts what has
 * been sent: the members, and then each file.
 */
final class PreparePass implements Pass {

  private final Shard shard;
  private final Deque<ModelCheck> files = new ArrayDeque<>();
  private final int members;

  PreparePass(Shard shard) {
    this.shard = shard;
    Turn turn = shard.work().getTurn();
    BitSet repeats = BitSet.valueOf(turn.getRepeats().toByteArray());
    Manifest manifest =
        shard.manifest().toBuilder()
            .clearMembers()
            .addAllMembers(without(repeats, shard.manifest().getMembersList()))
            .build();
    members = manifest.getMembersCount();
    if (shard.cursor() == 0) {
      order(manifest, without(repeats, shard.work().getOriginsList()));
      shard.moveCursor(1);
    }
    if (!repeats.isEmpty()) {
      Members.shortfall(shard.spec(), manifest.getMembersList())
          .ifPresent(
              why -> {
                throw StartingPoint.unfit(why);
              });
    }
    if (shard.spec().needsBase()) {
      if (shard.spec().needsEarlierResult() && !turn.hasNewestResult()) {
        throw StartingPoint.unfit(
            "the round starts from the previous result, and the task has none: name a base");
      }
      Stream.concat(ModelCheck.ofBase(shard).stream(), ModelCheck.ofState(shard).stream())
          .skip(shard.cursor() - 1L)
          .forEach(files::add);
    } else if (shard.work().hasTurn() && shard.cursor() == 1) {
      ModelCheck.ofBase(shard).ifPresent(files::add);
    }
    checkSizeOnceLoaded();
  }

  @Override
  public boolean isDone() {
    return files.isEmpty();
  }

  @Override
  public long step() {
    if (!files.element().step()) {
      files.remove();
      shard.moveCursor(shard.cursor() + 1);
      checkSizeOnceLoaded();
    }
    return Chunk.BYTES;
  }

  private void order(Manifest manifest, List<Origin> origins) {
    Division division = shard.division();
    int[] mergedSlices = new int[division.count(Stage.STEP)];
    long position = 0;
    for (Slice slice : shard.spec().gathers() ? List.<Slice>of() : shard.spec().plan().slices()) {
      division.stepShards(position, slice.valueBytes()).forEach(step -> mergedSlices[step]++);
      position += slice.valueBytes();
    }
    for (Address to : division.receivers(Stage.PREPARE)) {
      Stage stage = Stage.valueOf(to.getStage());
      int earlier =
          switch (stage) {
            case REDUCE -> division.count(Stage.MEASURE);
            case STEP -> division.count(Stage.REDUCE) + mergedSlices[to.getShard()];
            default -> 0;
          };
      Orders.send(
          manifest,
          stage == Stage.STEP ? List.of() : origins,
          division,
          part -> shard.send(shard.note().setTo(to).setWork(part.setSenders(1 + earlier)).build()));
    }
  }

  /** A fault of the base comes first. The words of format 1 are in its manifests. */
  private void checkSizeOnceLoaded() {
    long limit = shard.manifest().getLimits().getComparedBytes();
    long needed =
        shard
            .spec()
            .aggregation()
            .recipe()
            .map(recipe -> (long) recipe.comparedBytes(members))
            .orElse(0L);
    if (files.isEmpty() && limit > 0 && needed > limit) {
      String where = shard.manifest().getStart().hasResolved() ? "" : " in a temporary file";
      throw new FedstreamException(
          Code.RESOURCE_EXHAUSTED,
          "the rule compares "
              + needed
              + " bytes of updates"
              + where
              + ", and the limit is "
              + limit);
    }
  }

  private static <T> List<T> without(BitSet indexes, List<T> all) {
    return IntStream.range(0, all.size()).filter(i -> !indexes.get(i)).mapToObj(all::get).toList();
  }
}

package io.fedstream.round.prepare;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.round.proto.ModelFile;
import io.fedstream.round.proto.Turn;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.Shard;
import io.fedstream.round.spec.ModelName;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Finds a round's base or optimiser state, sees that it suits the round, and tells the shards. */
final class ModelCheck {
  private static final int CHECKED_AT_ONCE = 1 << 20;

  private final Shard shard;
  private final boolean isBase;
  private final boolean isOwn;
  private final String subject;
  private final ModelSearch search;
  private @Nullable Iterator<Map.Entry<String, Tensor>> tensors;
  private String name = "";
  private DType dtype = DType.FLOAT32;
  private Bytes unchecked = Bytes.wrap(new byte[0]);

  private ModelCheck(Shard shard, boolean isBase, ModelName named, @Nullable EndedRound own) {
    this.shard = shard;
    this.isBase = isBase;
    this.isOwn = own != null;
    String sha256 = own == null ? named.text() : own.getResult().getSha256();
    this.subject = (isBase ? "the base " : "the optimiser state ") + sha256;
    // An upload after the close must not count, or a replay would find what the first run did not.
    this.search =
        new ModelSearch(
            shard.sources().results(),
            sha256,
            own != null && own.hasResultPosition() ? own.getResultPosition() : null,
            shard.manifest().getStartedAtMs(),
            isOwn ? Long.MAX_VALUE : shard.manifest().getClosedAtMs());
  }

  /** Empty if the round starts from zeros, as is the next. */
  static Optional<ModelCheck> ofBase(Shard shard) {
    Turn turn = shard.work().getTurn();
    return of(
        shard, true, shard.spec().base(), turn.hasNewestResult() ? turn.getNewestResult() : null);
  }

  static Optional<ModelCheck> ofState(Shard shard) {
    Turn turn = shard.work().getTurn();
    return shard.recipe().hasState()
        ? of(
            shard,
            false,
            shard.spec().state(),
            turn.hasNewestState() ? turn.getNewestState() : null)
        : Optional.empty();
  }

  private static Optional<ModelCheck> of(
      Shard shard, boolean isBase, ModelName named, @Nullable EndedRound newest) {
    boolean isOwn =
        newest != null
            && (named.isDefault()
                || isOfThisRun(shard, newest)
                || newest.getResult().getSha256().equals(named.text()));
    return isOwn || named.isDigest()
        ? Optional.of(new ModelCheck(shard, isBase, named, isOwn ? newest : null))
        : Optional.empty();
  }

  /** What the Start of a study or a run names holds only until that has a result of its own. */
  private static boolean isOfThisRun(Shard shard, EndedRound ended) {
    return ended.getRound()
        >= shard.spec().schedule().firstRound(shard.manifest().getRound()).orElse(Long.MAX_VALUE);
  }

  /** Reads about one chunk. Returns whether there is more to do. */
  boolean step() {
    try {
      return advance();
    } catch (FedstreamException e) {
      // A base that only serves to measure changes may not cost the round its result.
      if (shard.spec().needsBase() || e instanceof Spool.Failure) {
        throw e;
      }
      return false;
    }
  }

  private boolean advance() {
    if (tensors == null && search.step()) {
      return true;
    }
    ModelFile file = search.found().orElseThrow(this::missing);
    try {
      if (tensors == null) {
        tensors = open(file);
      }
      if (checkSome(tensors)) {
        return true;
      }
      shard.toReceivers(
          isBase ? Work.newBuilder().setBase(file) : Work.newBuilder().setState(file));
      return false;
    } catch (Spool.Failure | StoredModel.Lost e) {
      throw e;
    } catch (FedstreamException e) {
      throw StartingPoint.unfit(
          subject + " does not suit the round: " + Text.printable(e.getMessage()));
    }
  }

  private Iterator<Map.Entry<String, Tensor>> open(ModelFile file) {
    boolean isNeeded = shard.spec().needsBase();
    if (isNeeded) {
      // The manifest names even a file that does not suit. After a restore this comes twice.
      Work.Builder digest = Work.newBuilder();
      (isBase ? digest.getBaseBuilder() : digest.getStateBuilder()).setSha256(file.getSha256());
      shard.toPublish(digest);
    }
    StartingPoint start = new StartingPoint(shard);
    Bytes bytes = StoredModel.bytes(shard.sources().results(), file, 0);
    Map<String, Tensor> found = start.read(bytes);
    if (isNeeded && isBase && shard.spec().resolved().getKeepsBaseMetadata()) {
      shard.toPublish(Work.newBuilder().putAllBaseMetadata(Formats.detect(bytes).metadata(bytes)));
    }

    return (isBase ? start.baseIn(found) : start.stateIn(found)).iterator();
  }

  private boolean checkSome(Iterator<Map.Entry<String, Tensor>> rest) {
    for (long room = CHECKED_AT_ONCE; room > 0; ) {
      if (unchecked.size() == 0) {
        if (!rest.hasNext()) {
          return false;
        }
        Map.Entry<String, Tensor> next = rest.next();
        name = next.getKey();
        dtype = next.getValue().dtype();
        // A step aborts sooner than leave a state that is not finite.
        unchecked = isOwn && !isBase ? unchecked : next.getValue().content();
      }
      long length = Math.min(CHECKED_AT_ONCE, unchecked.size());
      if (Finite.firstViolation(dtype, unchecked.slice(0, length)) >= 0) {
        throw StartingPoint.unfit("tensor " + Text.quote(name) + " holds NaN or infinity");
      }
      unchecked = unchecked.slice(length, unchecked.size() - length);
      room -= length;
    }
    return true;
  }

  private FedstreamException missing() {
    return isOwn
        ? new StoredModel.Lost(subject)
        : new FedstreamException(
            Code.NOT_FOUND,
            subject
                + " was not in the results topic when the round closed: upload it with fedstream"
                + " model put");
  }
}

package io.fedstream.round.reduce;

import io.fedstream.round.proto.Norm;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.Division;
import io.fedstream.round.shard.Pass;
import io.fedstream.round.shard.Shard;
import java.util.List;

/** Measures the norms of a shard's members. The cursor counts those that it has sent. */
final class NormPass implements Pass {
  private static final long REPORT_BYTES = 256 << 20;
  private static final int REPORT_MEMBERS = 10_000;

  private final Shard shard;
  private final NormReader reader;
  private long unreported;
  private boolean hasReported;

  NormPass(Shard shard) {
    this.shard = shard;
    List<Integer> all =
        shard.recipe().needsNorms() || isForManifest(shard)
            ? MemberReader.adding(shard)
            : List.of();
    this.reader =
        new NormReader(
            shard, all.subList(shard.first(all.size()) + shard.cursor(), shard.end(all.size())));
  }

  static void report(Shard shard, List<Norm> norms) {
    if (shard.recipe().needsNorms()) {
      shard.toReceivers(Work.newBuilder().addAllNorms(norms));
    }
    if (isForManifest(shard) || (shard.recipe().clips() && !shard.recipe().isNoisy())) {
      shard.toPublish(Work.newBuilder().addAllNorms(norms));
    }
  }

  /** Whether the round measures changes, and there is a base to measure them from. */
  static boolean isForManifest(Shard shard) {
    return Division.measuresChanges(shard.spec(), shard.manifest().getMembersCount())
        && (shard.work().hasBase() || shard.spec().base().isZeros());
  }

  @Override
  public boolean isDone() {
    return reader.isDone();
  }

  @Override
  public boolean canPause() {
    return hasReported;
  }

  @Override
  public long step() {
    long cost = reader.step();
    unreported += cost;
    List<Norm> norms = reader.norms();
    hasReported =
        isDone()
            || norms.size() == REPORT_MEMBERS
            || (unreported >= REPORT_BYTES && !norms.isEmpty());
    if (hasReported) {
      report(shard, norms);
      shard.moveCursor(shard.cursor() + norms.size());
      norms.clear();
      unreported = 0;
    }
    return cost;
  }
}

package io.fedstream.round.shard;

import io.fedstream.proto.Manifest;
import io.fedstream.round.machine.Batches;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Origin;
import io.fedstream.round.proto.Work;
import io.fedstream.round.spec.RoundSpec;
import java.util.List;
import java.util.function.Consumer;

/** Cuts what shards have to know of a round into parts that each fit a note. */
public final class Orders {
  private Orders() {}

  public static void send(
      Manifest manifest, List<Origin> origins, Division division, Consumer<Work.Builder> send) {
    Manifest.Builder head =
        Manifest.newBuilder()
            .setTask(manifest.getTask())
            .setRound(manifest.getRound())
            .setStart(manifest.getStart())
            .setLimits(manifest.getLimits())
            .setStartedAtMs(manifest.getStartedAtMs())
            .setClosedAtMs(manifest.getClosedAtMs());
    Batches.forEach(
        manifest.getMembersList(),
        batch ->
            send.accept(Work.newBuilder().setManifest(Manifest.newBuilder().addAllMembers(batch))));
    Batches.forEach(origins, batch -> send.accept(Work.newBuilder().addAllOrigins(batch)));
    send.accept(Work.newBuilder().setManifest(head).setShards(division.shards()));
  }

  /** Hands a closed round to Prepare, which also waits for its turn if it needs a base. */
  public static void begin(
      RoundSpec spec, Manifest manifest, List<Origin> origins, Division division, Outbox out) {
    Consumer<Work.Builder> send =
        part ->
            out.send(
                Stage.note(manifest.getTask(), manifest.getRound())
                    .setTo(Stage.PREPARE.address(0, 0))
                    .setWork(part)
                    .build());
    send(
        spec.gathers() || division.readsMembers() || spec.compression() != null || spec.isMasked()
            ? manifest
            : manifest.toBuilder().clearMembers().build(),
        origins,
        division,
        send);
    send.accept(
        Work.newBuilder()
            .setIsLast(true)
            .setSenders(
                spec.needsBase() || Division.measuresChanges(spec, manifest.getMembersCount())
                    ? 2
                    : 1));
  }
}

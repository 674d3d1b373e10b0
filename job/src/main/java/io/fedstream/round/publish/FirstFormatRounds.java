package io.fedstream.round.publish;

import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.round.InlineShards;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.Turn;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.shard.Division;
import io.fedstream.round.shard.Orders;
import io.fedstream.round.shard.Sources;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Spool;
import java.util.function.Function;

/**
 * Migrates a round that was closed, and had not ended, when a savepoint of format 1 was taken. Its
 * members and merged sums lie in Publish's state, past the stages that now compute it, so those run
 * here, once.
 */
final class FirstFormatRounds {
  private FirstFormatRounds() {}

  static void finishIfOne(
      Assemblies assemblies,
      Manifest.Builder manifest,
      RoundSpec spec,
      Sources sources,
      Function<Turn, Note> turn) {
    long round = manifest.getRound();
    if (manifest.getCode() != Code.OK
        || manifest.getStart().hasResolved()
        || assemblies.verdict(round).hasShards()
        || !Division.isNeeded(spec)) {
      return;
    }
    Division division = Division.of(spec, manifest.getMembersCount(), 1);
    try (Spool spool = Spool.suiting(spec.plan().accumulatorBytes().longValue())) {
      InlineShards shards = new InlineShards(sources, spool, assemblies::add);
      assemblies.divide(
          round,
          division,
          slice ->
              shards.send(
                  Stage.note(manifest.getTask(), round)
                      .setTo(Stage.STEP.address(0, 1))
                      .setResultSlice(slice)
                      .build()));
      Orders.begin(
          spec,
          manifest.build(),
          assemblies.details(round).stream().map(UpdateDetails::getOrigin).toList(),
          division,
          shards);
      assemblies.takeRequest(round).map(turn).ifPresent(shards::send);
    }
  }
}

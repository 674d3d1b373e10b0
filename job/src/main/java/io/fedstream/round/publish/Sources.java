package io.fedstream.round.publish;

import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.proto.Marker;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntToLongFunction;

/**
 * What finishing a round may read, and where it exports.
 *
 * @param noise gives the stream for a round's context, from the noise secret
 * @param stepBytes how much to read before giving way
 * @param agedBelow gives the offset in a partition of the results below which records have lived
 *     half of their retention
 * @param toLanes signs a marker for each partition of the updates
 */
public record Sources(
    UpdateLog updates,
    ResultLog results,
    Function<byte[], Noise> noise,
    long stepBytes,
    Exports exports,
    IntToLongFunction agedBelow,
    Function<Marker, List<OutRecord>> toLanes) {
  public Sources(
      UpdateLog updates, ResultLog results, Function<byte[], Noise> noise, long stepBytes) {
    this(updates, results, noise, stepBytes, Exports.NONE, partition -> 0, marker -> List.of());
  }
}

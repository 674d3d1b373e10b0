package io.fedstream.round.shard;

import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.ResultLog;
import java.util.function.Function;

/**
 * What a round's arithmetic may read and use. The sizes decide nothing.
 *
 * @param noise gives the stream for a round's context, from the noise secret
 * @param stepBytes at most about how much to read or compute before giving way
 * @param windowBytes how much of the members' values a subtask may hold for one stage
 */
public record Sources(
    UpdateLog updates,
    ResultLog results,
    Function<byte[], Noise> noise,
    long stepBytes,
    long windowBytes) {}

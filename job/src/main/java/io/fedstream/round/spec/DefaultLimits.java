package io.fedstream.round.spec;

import static io.fedstream.tensor.Limits.MAX_NAME_BYTES;
import static io.fedstream.tensor.Limits.MAX_RANK;
import static io.fedstream.tensor.Limits.MAX_TENSORS;

import io.fedstream.proto.Limits;
import io.fedstream.wire.Chunk;

/** The limits that hold until the commands log gives others. */
public final class DefaultLimits {
  /**
   * A replay judges commands that precede the first logged settings by these, so they never change.
   */
  public static final Limits LIMITS =
      Limits.newBuilder()
          .setStateBytes(1L << 30)
          .setComparedBytes(1L << 40)
          .setOpenRounds(10_000)
          .setClientsPerRound(2_000_000)
          .setUpdateBytes(64L << 30)
          .setUploadsPerLane(4_096)
          .setWeight(1e15)
          .setChunksPerUpdate(Chunk.MAX_COUNT)
          .setChunksPerLane(1_000_000)
          .setTensors(MAX_TENSORS)
          .setRank(MAX_RANK)
          .setNameBytes(MAX_NAME_BYTES)
          .build();

  private DefaultLimits() {}
}

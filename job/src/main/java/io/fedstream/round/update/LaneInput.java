package io.fedstream.round.update;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Marker;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.EventTypes;

/** A record of the updates topic, once its key and headers are checked. */
public sealed interface LaneInput {
  /** A valid id, or empty. */
  String task();

  int partition();

  long offset();

  long timestampMs();

  default Position position() {
    return Position.newBuilder().setPartition(partition()).setOffset(offset()).build();
  }

  /** A marker whose signature is right. */
  record Signed(int partition, long offset, long timestampMs, Marker marker) implements LaneInput {
    @Override
    public String task() {
      return marker.getTask();
    }

    /** The Start that a closing marker with a next round stands for. */
    public Signed asOpening() {
      long round = marker.getRound() + 1;
      Marker.Builder opening =
          marker.toBuilder()
              .clearNext()
              .setRound(round)
              .setCommand(
                  Command.newBuilder().setTask(task()).setRound(round).setStart(marker.getNext()))
              .setAnswer(
                  Event.newBuilder().setTask(task()).setRound(round).setType(EventTypes.STARTED));
      return new Signed(partition, offset, timestampMs, opening.build());
    }
  }

  /** A record that belongs to no round. */
  record Stray(int partition, long offset, long timestampMs, Receipt receipt) implements LaneInput {
    @Override
    public String task() {
      return receipt.getTask();
    }
  }

  /**
   * An update or a chunk of one. If a header is bad, {@code declared} holds the fault, and if the
   * key is, {@code client} is empty as well.
   */
  @SuppressWarnings("ArrayRecordComponent") // The bytes are shared, never compared or changed.
  record Update(
      int partition,
      long offset,
      long timestampMs,
      String task,
      long round,
      String client,
      Chunk chunk,
      String upload,
      Declared declared,
      byte[] value)
      implements LaneInput {

    /** The round of an update for whichever is open, until a lane has placed it. */
    public static final long CURRENT = -1;

    public Update inRound(long number) {
      return new Update(
          partition, offset, timestampMs, task, number, client, chunk, upload, declared, value);
    }

    /** Whether it can be rejected without knowing its round, or any other record. */
    public boolean isMalformed() {
      return chunk.count() == 1 && declared.getFault() != Cause.NO_CAUSE;
    }

    /** An upload that is turned away whole gets one receipt, at its first chunk. */
    public boolean isFirstChunk() {
      return chunk.index() == 0;
    }

    public Receipt.Builder receipt() {
      Receipt.Builder receipt = Receipt.newBuilder();
      return (round == CURRENT ? receipt : receipt.setRound(round))
          .setTask(task)
          .setClient(client)
          .setUpload(upload)
          .setScore(declared.getIsScore())
          .setPosition(position());
    }
  }
}

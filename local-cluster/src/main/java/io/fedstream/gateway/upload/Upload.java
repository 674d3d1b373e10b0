package io.fedstream.gateway.upload;

import io.fedstream.gateway.proto.UploadStep;
import io.fedstream.gateway.proto.Written;
import io.fedstream.proto.Position;
import io.fedstream.wire.Chunk;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * A resumable upload, as the steps in the uploads topic leave it.
 *
 * @param offset Kafka has every byte before it
 * @param pieces where the uploads topic holds the bytes of the chunk that is not whole yet
 */
public record Upload(
    String id,
    Envelope update,
    String metadata,
    Instant created,
    Instant changed,
    long offset,
    List<Position> pieces,
    Optional<Written> written) {
  private static final Duration LIFETIME = Duration.ofDays(1);

  static Upload created(UploadStep step, Instant time) {
    UploadStep.Created created = step.getCreated();
    return new Upload(
        step.getId(),
        new Envelope(step.getClient(), created.getHeadersMap(), created.getLength()),
        created.getMetadata(),
        time,
        time,
        0,
        List.of(),
        Optional.empty());
  }

  public boolean isWhole() {
    return offset == update.length() && written.isPresent();
  }

  public Instant expires() {
    return created.plus(LIFETIME);
  }

  /**
   * Two requests may write steps of one upload at once, on one gateway or on two. Both write the
   * same bytes, so a step counts if it gets further and leaves no gap.
   */
  Upload after(UploadStep.Advanced step, Position position, Instant time) {
    long from = step.getFrom();
    long to = from + step.getTail().size();
    boolean standsAlone = from % Chunk.BYTES == 0 || from == update.length();
    boolean continues = from <= offset && from / Chunk.BYTES == offset / Chunk.BYTES;
    if (isWhole() || (to <= offset && update.length() > 0) || !(standsAlone || continues)) {
      return this;
    }
    List<Position> held = new ArrayList<>(standsAlone ? List.of() : pieces);
    if (!step.getTail().isEmpty()) {
      held.add(position);
    }
    return new Upload(
        id,
        update,
        metadata,
        created,
        time,
        to,
        List.copyOf(held),
        step.hasWritten() ? Optional.of(widened(step.getWritten())) : written);
  }

  private Written widened(Written more) {
    return written
        .filter(known -> known.getPartition() == more.getPartition())
        .map(
            known ->
                more.toBuilder()
                    .setFirstOffset(Math.min(known.getFirstOffset(), more.getFirstOffset()))
                    .build())
        .orElse(more);
  }
}

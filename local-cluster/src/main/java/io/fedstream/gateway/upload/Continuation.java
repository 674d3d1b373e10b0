package io.fedstream.gateway.upload;

import com.google.protobuf.ByteString;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.RequestBody;
import io.fedstream.gateway.proto.UploadStep;
import io.fedstream.wire.Chunk;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.producer.RecordMetadata;

/**
 * One request's bytes for a resumable upload: whole chunks go to the job, and the rest is kept. For
 * one thread.
 */
final class Continuation {
  /** A crash costs at most so much, and what is in flight. */
  private static final long SAVE_BYTES = 16L * Chunk.BYTES;

  private static final Duration SAVE_INTERVAL = Duration.ofSeconds(2);

  /** Each costs a read when its chunk is completed, so more are joined. */
  private static final int MAX_PIECES = 32;

  private final Broker broker;
  private final UploadLog log;
  private final Upload upload;
  private final ChunkStream chunks;
  private final byte[] buffer;

  /** The buffer's first bytes that are only in the log. */
  private int stored;

  private int filled;
  private long saved;
  private Deadline nextSave = new Deadline(SAVE_INTERVAL);

  Continuation(Broker broker, UploadLog log, Upload upload, ChunkStream chunks) {
    this.broker = broker;
    this.log = log;
    this.upload = upload;
    this.chunks = chunks;
    this.buffer = new byte[chunks.nextSize()];
    this.stored = (int) (upload.offset() % Chunk.BYTES);
    this.filled = stored;
    this.saved = upload.offset();
  }

  /**
   * Returns the new offset. What came before a fault of the request is kept, unless another has
   * taken over.
   */
  long take(RequestBody body, BooleanSupplier isSuperseded) {
    try {
      while (chunks.hasNext() && fill(body)) {
        sendChunk(body);
      }
    } catch (Problem e) {
      if (!isSuperseded.getAsBoolean()) {
        filled =
            Math.min(
                filled,
                Math.max(0, chunks.nextSize() - 1)); // Only a chunk that is sent may be whole.
        save();
      }
      throw e;
    }
    return save();
  }

  /** False if the body ends within the chunk. */
  private boolean fill(RequestBody body) {
    while (filled < chunks.nextSize()) {
      int read = body.read(buffer, filled, chunks.nextSize() - filled);
      if (read < 0) {
        return false;
      }
      filled += read;
    }
    return true;
  }

  private void sendChunk(RequestBody body) {
    loadStored();
    if (chunks.nextIsLast()) {
      body.requireEnd();
      // Its receipt is told by where the upload began, so that must outlive a crash.
      if (upload.written().isEmpty()) {
        chunks.flush();
        saveChunks().ifPresent(broker::await);
      }
    }
    chunks.send(buffer);
    filled = 0;
    if (chunks.hasNext() && (chunks.acknowledged() - saved >= SAVE_BYTES || nextSave.passed())) {
      var unused = saveChunks(); // If it is lost, a later step covers it.
    }
  }

  private Optional<Future<RecordMetadata>> saveChunks() {
    if (chunks.acknowledged() <= saved) {
      return Optional.empty();
    }
    saved = chunks.acknowledged();
    nextSave = new Deadline(SAVE_INTERVAL);
    return Optional.of(log.advance(upload, step(saved)));
  }

  private long save() {
    chunks.flush();
    if (upload.pieces().size() >= MAX_PIECES) {
      loadStored();
    }
    long from = chunks.acknowledged() + stored;
    ByteString tail = ByteString.copyFrom(buffer, stored, filled - stored);
    if (!tail.isEmpty() || chunks.written().isPresent()) {
      broker.await(log.advance(upload, step(from).setTail(tail)));
    }
    return from + tail.size();
  }

  private UploadStep.Advanced.Builder step(long from) {
    UploadStep.Advanced.Builder step = UploadStep.Advanced.newBuilder().setFrom(from);
    chunks.written().ifPresent(step::setWritten);
    return step;
  }

  private void loadStored() {
    if (stored > 0) {
      log.readPieces(upload, buffer);
      stored = 0;
    }
  }
}

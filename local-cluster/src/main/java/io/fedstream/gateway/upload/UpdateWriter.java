package io.fedstream.gateway.upload;

import com.google.common.util.concurrent.Uninterruptibles;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Listener;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.RequestBody;
import io.fedstream.gateway.proto.Written;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.IntFunction;
import java.util.function.LongFunction;

/**
 * Streams requests' bodies into the updates topic. A transfer holds one chunk, and reads no faster
 * than Kafka acknowledges. Safe for many threads.
 */
public final class UpdateWriter implements AutoCloseable {
  private static final Duration WAIT_FOR_ROOM = Duration.ofSeconds(20);

  /** The other threads stay free for waits and questions. */
  private static final int MAX_TRANSFERS = Listener.MAX_THREADS * 3 / 4;

  private final Broker broker;
  private final BulkWriter writer;
  private final UploadLog log;
  private final Path folder;
  private final Semaphore transfers = new Semaphore(MAX_TRANSFERS);
  private final Semaphore bufferBytes =
      new Semaphore((int) Math.min(Integer.MAX_VALUE, Runtime.getRuntime().maxMemory() / 4), true);

  /** {@code folder} takes the bodies whose length is not known beforehand. */
  public UpdateWriter(Broker broker, Path folder, int maxOpen) {
    this.broker = broker;
    this.writer = new BulkWriter(broker);
    this.log = new UploadLog(broker, writer, maxOpen);
    this.folder = folder;
  }

  /** An update that Kafka has in full. */
  public record Sent(Envelope update, Written written) {}

  public UploadLog log() {
    return log;
  }

  /** Sends the whole body as one update. {@code describe} is given its length. */
  public Sent write(Call call, long maxBytes, LongFunction<Envelope> describe) {
    RequestBody body = call.body("the update", maxBytes);
    Envelope announced = describe.apply(Math.max(0, call.length()));
    try (Call.Permit unusedTurn = call.occupy();
        Call.Permit unusedRoom = reserve(call.length());
        Spool spool = Spool.inFolder(folder)) {
      if (call.length() >= 0) {
        return write(announced, body::read);
      }
      // Every chunk names the number of chunks.
      Bytes whole = body.readInto(spool);
      AtomicLong end = new AtomicLong();
      return write(
          describe.apply(whole.size()), size -> whole.slice(end.getAndAdd(size), size).toArray());
    }
  }

  /** Sends a record that has only headers, as a score does. */
  public Sent writeEmpty(Call call, Envelope score) {
    return call.occupying(() -> write(score, byte[]::new));
  }

  /** Adds the body to an upload that is not whole, and returns the new offset. */
  public long append(Call call, Upload upload, BooleanSupplier isSuperseded) {
    RequestBody body =
        call.body("the rest of the upload", upload.update().length() - upload.offset());
    try (Call.Permit unusedTurn = call.occupy();
        Call.Permit unusedRoom = reserve(upload.update().length())) {
      var chunks =
          new ChunkStream(broker, writer, upload.update(), (int) (upload.offset() / Chunk.BYTES));
      return new Continuation(broker, log, upload, chunks).take(body, isSuperseded);
    }
  }

  @Override
  public void close() {
    log.close();
    writer.close();
  }

  private Sent write(Envelope update, IntFunction<byte[]> nextBytes) {
    ChunkStream chunks = new ChunkStream(broker, writer, update, 0);
    while (chunks.hasNext()) {
      byte[] chunk = nextBytes.apply(chunks.nextSize());
      if (chunk.length < chunks.nextSize()) {
        throw Problem.malformed("the body is shorter than its Content-Length");
      }
      chunks.send(chunk);
    }
    chunks.flush();
    return new Sent(update, chunks.written().orElseThrow());
  }

  /** A body of unknown length is read back through a few pages. */
  private Call.Permit reserve(long length) {
    int bytes = length < 0 ? 4 * Chunk.BYTES : (int) Math.min(length, Chunk.BYTES);
    if (transfers.tryAcquire()) {
      if (Uninterruptibles.tryAcquireUninterruptibly(bufferBytes, bytes, WAIT_FOR_ROOM)) {
        return () -> {
          bufferBytes.release(bytes);
          transfers.release();
        };
      }
      transfers.release();
    }
    throw Problem.full("the gateway has as many uploads under way as it has room for");
  }
}

package io.fedstream.round.lane;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Limits;
import io.fedstream.proto.UploadProgress;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.StoredChunk;
import io.fedstream.round.proto.Upload;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Joins chunks. Kafka keeps their bytes, and state only their offsets. */
final class Uploads {
  private static final int MAX_HELD_METRICS = 256;
  private static final int CACHE_ENTRY_BYTES = 100;

  private record Place(int partition, long offset) {}

  private final StateStore.Table<Upload> uploads;
  private final StateStore.Table<StoredChunk> chunks;
  private final UpdateLog log;
  private final long cacheBytes;

  /** The newest chunks. It saves reading them again, and decides nothing. */
  private final Cache<Place, byte[]> cache;

  Uploads(StateStore state, UpdateLog log, long cacheBytes) {
    this.uploads = state.table("uploads", Upload.getDefaultInstance());
    this.chunks = state.table("chunks", StoredChunk.getDefaultInstance());
    this.log = log;
    this.cacheBytes = cacheBytes;
    this.cache =
        CacheBuilder.newBuilder()
            .concurrencyLevel(1) // More segments would each get only a share of the bytes.
            .maximumWeight(cacheBytes)
            .weigher((Place place, byte[] chunk) -> chunk.length + CACHE_ENTRY_BYTES)
            .build();
  }

  @Nullable Upload find(Update chunk) {
    return uploads.get(key(chunk.client(), chunk.upload(), chunk.declared().getIsCurrent()));
  }

  static Upload begin(Update chunk) {
    Upload.Builder upload = Upload.newBuilder();
    return (chunk.declared().getIsCurrent() ? upload.setFirstRound(chunk.round()) : upload)
        .setClient(chunk.client())
        .setId(chunk.upload())
        .setChunks(chunk.chunk().count())
        .setFirstOffset(chunk.offset())
        .build();
  }

  /** Returns the upload with this chunk in it. After a rejection it takes no more. */
  Upload add(Upload upload, Update chunk, Limits limits) throws Rejection {
    Upload.Builder next =
        upload.toBuilder().setLastOffset(chunk.offset()).setLastTimestampMs(chunk.timestampMs());
    try {
      store(next, chunk, limits);
    } catch (Rejection e) {
      dropChunks(chunk.partition(), upload);
      next = upload.toBuilder().setLastOffset(chunk.offset()).setReceived(0).setRejected(true);
      throw e;
    } finally {
      uploads.put(key(upload.getClient(), upload.getId(), upload.hasFirstRound()), next.build());
    }
    return next.build();
  }

  private void store(Upload.Builder upload, Update chunk, Limits limits) throws Rejection {
    if (upload.getChunks() > limits.getChunksPerUpdate()) {
      throw Rejection.overLimit(
          "the upload has "
              + upload.getChunks()
              + " chunks, and the limit is "
              + limits.getChunksPerUpdate());
    }
    if (chunk.chunk().count() != upload.getChunks()) {
      throw conflict("the number of chunks");
    }
    Declared merged = merge(upload.getDeclared(), chunk.declared());
    String metrics = chunk.declared().getMetrics();
    if (upload.hasMetricsOffset()) {
      if (!metrics.isEmpty() && !digest(metrics).equals(upload.getMetricsSha256())) {
        throw conflict("the metrics");
      }
    } else if (metrics.length() > MAX_HELD_METRICS) {
      upload.setMetricsOffset(chunk.offset()).setMetricsSha256(digest(metrics));
    }
    upload.setDeclared(
        upload.hasMetricsOffset() ? merged.toBuilder().clearMetrics().build() : merged);
    String key = chunkKey(upload.getFirstOffset(), chunk.chunk().index());
    StoredChunk earlier = chunks.get(key);
    if (earlier != null) {
      if (!Arrays.equals(bytes(chunk.partition(), earlier.getOffset()), chunk.value())) {
        throw conflict("the bytes of chunk " + chunk.chunk());
      }
      return;
    }
    long size = upload.getBytes() + chunk.value().length;
    checkSize(size, limits.getUpdateBytes());
    chunks.put(key, place(chunk).setPreviousIndex(upload.getLastIndex()).build());
    cache.put(new Place(chunk.partition(), chunk.offset()), chunk.value());
    upload.setReceived(upload.getReceived() + 1).setBytes(size).setLastIndex(chunk.chunk().index());
  }

  static StoredChunk.Builder place(Update chunk) {
    return StoredChunk.newBuilder().setOffset(chunk.offset()).setLength(chunk.value().length);
  }

  static void checkSize(long bytes, long maxBytes) throws Rejection {
    if (bytes > maxBytes) {
      throw Rejection.overLimit(
          "the update has at least " + bytes + " bytes, and the limit is " + maxBytes);
    }
  }

  private static Declared merge(Declared known, Declared more) throws Rejection {
    if (known.hasWeight() && more.hasWeight() && known.getWeight() != more.getWeight()) {
      throw conflict("the weight");
    }
    checkSame("the format", known.getFormat(), more.getFormat());
    checkSame("the sha256", known.getSha256(), more.getSha256());
    checkSame("the base", known.getBase(), more.getBase());
    checkSame("the metrics", known.getMetrics(), more.getMetrics());
    return more.toBuilder()
        .mergeFrom(known)
        .clearSignature()
        .clearSecure()
        .clearWeightText()
        .clearFormatText()
        .build();
  }

  private static String digest(String metrics) {
    return Sha256.of(metrics.getBytes(UTF_8));
  }

  /** What the headers of a complete upload say, of which {@code last} is the last chunk to come. */
  Declared declared(Upload upload, Update last) {
    // Every chunk of a secure round has its own, which is checked as it comes.
    Declared.Builder whole =
        upload.getDeclared().toBuilder().setSecure(last.declared().getSecure());
    if (!upload.hasMetricsOffset()) {
      return whole.build();
    }
    String metrics = last.declared().getMetrics();
    if (metrics.isEmpty()) {
      metrics =
          requireNonNull(
              log.require(last.partition(), upload.getMetricsOffset()).text(Headers.METRICS));
    }
    return whole.setMetrics(metrics).build();
  }

  private static void checkSame(String what, String known, String more) throws Rejection {
    if (!known.isEmpty() && !more.isEmpty() && !known.equals(more)) {
      throw conflict(what);
    }
  }

  private static Rejection conflict(String what) {
    return Rejection.invalid(
        Cause.CHUNK_CONFLICT,
        "two records of the upload disagree on " + what + ": a new update needs a new upload id");
  }

  static UploadProgress progress(int partition, Upload upload) {
    return UploadProgress.newBuilder()
        .setClient(upload.getClient())
        .setUpload(upload.getId())
        .setPartition(partition)
        .setReceivedChunks(upload.getReceived())
        .setChunks(upload.getChunks())
        .setReceivedBytes(upload.getBytes())
        .setLastSeenMs(upload.getLastTimestampMs())
        .build();
  }

  boolean exceedsCache(long bytes) {
    return bytes > cacheBytes;
  }

  /** The bytes of a complete upload. One that is larger than the cache is read as it is used. */
  Bytes join(int partition, Upload upload) {
    List<StoredChunk> parts = chunks(upload);
    if (exceedsCache(upload.getBytes())) {
      int[] lengths = parts.stream().mapToInt(StoredChunk::getLength).toArray();
      return Bytes.paged(lengths, index -> keep(partition, parts.get(index).getOffset()));
    }
    Map<Long, byte[]> held = new HashMap<>();
    // In the log's order, in which reading again is fastest.
    parts.stream()
        .map(StoredChunk::getOffset)
        .sorted()
        .forEach(at -> held.put(at, bytes(partition, at)));
    return Bytes.concat(
        parts.stream().map(part -> requireNonNull(held.get(part.getOffset()))).toList());
  }

  /** Of a complete upload, by chunk. */
  List<StoredChunk> chunks(Upload upload) {
    return List.copyOf(stored(upload).values());
  }

  void remove(int partition, Upload upload) {
    dropChunks(partition, upload);
    uploads.remove(key(upload.getClient(), upload.getId(), upload.hasFirstRound()));
  }

  /** In no particular order. */
  Stream<Upload> all() {
    return uploads.values();
  }

  private void dropChunks(int partition, Upload upload) {
    stored(upload)
        .forEach(
            (index, chunk) -> {
              chunks.remove(chunkKey(upload.getFirstOffset(), index));
              cache.invalidate(new Place(partition, chunk.getOffset()));
            });
  }

  /** The chunks that have come, by index. The cost does not depend on the claimed count. */
  private Map<Integer, StoredChunk> stored(Upload upload) {
    Map<Integer, StoredChunk> stored = new TreeMap<>();
    int index = upload.getLastIndex();
    for (int i = 0; i < upload.getReceived(); i++) {
      StoredChunk chunk = chunks.require(chunkKey(upload.getFirstOffset(), index));
      stored.put(index, chunk);
      index = chunk.getPreviousIndex();
    }
    return stored;
  }

  /** A format may come back to a chunk, for a header or for another slice of a tensor. */
  private byte[] keep(int partition, long offset) {
    byte[] chunk = bytes(partition, offset);
    cache.put(new Place(partition, offset), chunk);
    return chunk;
  }

  private byte[] bytes(int partition, long offset) {
    byte[] cached = cache.getIfPresent(new Place(partition, offset));
    return cached != null ? cached : log.value(partition, offset);
  }

  private static String key(String client, String upload, boolean isCurrent) {
    return (isCurrent ? "current/" : "") + client.length() + "/" + client + upload;
  }

  private static String chunkKey(long uploadOffset, int index) {
    return uploadOffset + "/" + index;
  }
}

package io.fedstream.gateway.upload;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.gson.Gson;
import io.fedstream.FedstreamException;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.client.broker.TopicView;
import io.fedstream.gateway.proto.UploadStep;
import io.fedstream.proto.Code;
import io.fedstream.proto.Position;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/**
 * The uploads topic, from which every gateway knows how far each resumable upload has come. Safe
 * for many threads.
 */
public final class UploadLog implements AutoCloseable {
  /** Of one client, besides those that it may have open. */
  private static final int SPARE_UPLOADS = 16;

  /** Whole ones, of other rounds. They are kept only for their receipts. */
  private static final int EARLIER_UPLOADS = 3;

  private static final int MAX_READERS = 4;

  private static final int ENTRY_BYTES = 1_000;
  private static final int OWNER_DIGITS = 32;
  private static final int ID_DIGITS = 32;
  private static final Gson GSON = new Gson();

  /** A proxy has little room for the headers of an answer. */
  private static final int MAX_METADATA_CHARS = 2_000;

  private final Broker broker;
  private final BulkWriter writer;
  private final int maxPerClient;
  private final TopicView view;
  private final Pool<TopicReader> readers;
  private final Semaphore reading = new Semaphore(MAX_READERS, true);

  /** Oldest first. A client whose uploads are dropped for room begins them again. */
  private final Cache<String, List<Upload>> byOwner =
      CacheBuilder.newBuilder()
          .concurrencyLevel(1)
          .expireAfterWrite(Duration.ofDays(1))
          .maximumWeight(Runtime.getRuntime().maxMemory() / 16)
          .weigher(
              (String owner, List<Upload> uploads) ->
                  uploads.stream().mapToInt(UploadLog::size).sum())
          .build();

  public UploadLog(Broker broker, BulkWriter writer, int maxOpen) {
    this.broker = broker;
    this.writer = writer;
    this.maxPerClient = maxOpen + SPARE_UPLOADS;
    this.readers = new Pool<>(() -> TopicReader.seeking(broker, Topic.UPLOADS), TopicReader::close);
    this.view = TopicView.fromStart(broker, Topic.UPLOADS);
    view.listen(
        record ->
            Records.decode(record, UploadStep.getDefaultInstance())
                .ifPresent(step -> apply(step, record)));
  }

  public TopicView view() {
    return view;
  }

  /**
   * The same for the same headers, if they have an upload id and a digest: other bytes must not
   * join in.
   */
  public static String idOf(Envelope update) {
    String salt =
        Stream.of(Headers.SHA256, Headers.CRC32).anyMatch(update.headers()::containsKey)
                && update.headers().containsKey(Headers.UPLOAD)
            ? ""
            : UUID.randomUUID().toString();
    return owner(update.task(), update.client())
        + digest(ID_DIGITS, new TreeMap<>(update.headers()), update.length(), salt);
  }

  /** Needs no lookup, so it tells nothing about the uploads of others. */
  public static boolean isOfAnother(String id, String task, String client) {
    return id.length() == OWNER_DIGITS + ID_DIGITS && !id.startsWith(owner(task, client));
  }

  /** Those that have not expired. Covers every step that was written before the call. */
  public List<Upload> of(String task, String client) {
    view.catchUp();
    Instant now = Instant.now();
    return known(owner(task, client)).stream()
        .filter(upload -> now.isBefore(upload.expires()))
        .toList();
  }

  public Upload create(Envelope update, String id, String metadata) {
    UploadStep.Builder step = step(update, id);
    step.getCreatedBuilder()
        .setLength(update.length())
        .putAllHeaders(update.headers())
        .setMetadata(metadata.length() > MAX_METADATA_CHARS ? "" : metadata);
    write(step);
    return Upload.created(step.build(), Instant.now());
  }

  public void delete(Upload upload) {
    write(step(upload.update(), upload.id()).setDeleted(true));
  }

  @Override
  public void close() {
    view.close();
    readers.close();
  }

  /** Done once Kafka has the step. */
  Future<RecordMetadata> advance(Upload upload, UploadStep.Advanced.Builder advanced) {
    return send(step(upload.update(), upload.id()).setAdvanced(advanced));
  }

  /** Puts what the topic holds of the unfinished chunk into its place in the buffer. */
  void readPieces(Upload upload, byte[] chunk) {
    reading.acquireUninterruptibly(); // Each reader holds megabytes.
    try {
      copyPieces(upload, chunk);
    } finally {
      reading.release();
    }
  }

  private void copyPieces(Upload upload, byte[] chunk) {
    for (Position piece : upload.pieces()) {
      UploadStep.Advanced step =
          readers
              .use(
                  reader -> {
                    reader.seekTo(piece);
                    return reader.scan(Optional::of);
                  })
              .filter(record -> record.offset() == piece.getOffset())
              .flatMap(record -> Records.decode(record, UploadStep.getDefaultInstance()))
              .orElseThrow(
                  () -> {
                    delete(upload);
                    return new FedstreamException(
                        Code.DATA_LOSS,
                        "Kafka no longer holds all of the upload, so begin it again");
                  })
              .getAdvanced();
      step.getTail().copyTo(chunk, (int) (step.getFrom() % Chunk.BYTES));
    }
  }

  private void write(UploadStep.Builder step) {
    broker.await(send(step));
  }

  private Future<RecordMetadata> send(UploadStep.Builder step) {
    return writer.send(
        new ProducerRecord<>(
            Topic.UPLOADS.named(broker.connection().prefix()),
            owner(step.getTask(), step.getClient()).getBytes(UTF_8),
            step.build().toByteArray()));
  }

  private List<Upload> known(String owner) {
    return Objects.requireNonNullElse(byOwner.getIfPresent(owner), List.of());
  }

  private void apply(UploadStep step, ConsumerRecord<byte[], byte[]> record) {
    String owner = owner(step.getTask(), step.getClient());
    Instant time = Instant.ofEpochMilli(record.timestamp());
    List<Upload> uploads = new ArrayList<>(known(owner));
    Predicate<Upload> isMeant = upload -> upload.id().equals(step.getId());
    uploads.removeIf(
        upload -> !time.isBefore(upload.expires()) || (step.getDeleted() && isMeant.test(upload)));
    if (step.hasCreated() && uploads.stream().noneMatch(isMeant)) {
      Upload created = Upload.created(step, time);
      List<Upload> earlier =
          uploads.stream()
              .filter(upload -> upload.isWhole() && !upload.update().hasRoundOf(created.update()))
              .toList();
      uploads.removeAll(earlier.subList(0, Math.max(0, earlier.size() - EARLIER_UPLOADS)));
      uploads.add(created);
    } else if (step.hasAdvanced()) {
      uploads.replaceAll(
          upload ->
              isMeant.test(upload)
                  ? upload.after(step.getAdvanced(), Records.position(record), time)
                  : upload);
    }
    if (uploads.size() > maxPerClient) {
      uploads.remove(Collections.min(uploads, Comparator.comparing(Upload::changed)));
    }
    byOwner.put(owner, List.copyOf(uploads));
  }

  private static UploadStep.Builder step(Envelope update, String id) {
    return UploadStep.newBuilder().setTask(update.task()).setClient(update.client()).setId(id);
  }

  private static String owner(String task, String client) {
    return digest(OWNER_DIGITS, task, client);
  }

  private static String digest(int digits, Object... fields) {
    return Sha256.of(GSON.toJson(fields).getBytes(UTF_8)).substring(0, digits);
  }

  private static int size(Upload upload) {
    return ENTRY_BYTES
        + upload.metadata().length()
        + upload.update().headers().values().stream().mapToInt(String::length).sum();
  }
}

package io.fedstream.gateway.api;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.cache.RemovalNotification;
import com.google.common.primitives.Longs;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Progress;
import io.fedstream.client.broker.Records;
import io.fedstream.client.rounds.Bases;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.RequestBody;
import io.fedstream.proto.ResultSummary;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Headers;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Reads each model from Kafka once, however many sites want it. Safe for many threads. */
public final class ModelFiles implements AutoCloseable {
  private static final int MAX_FILES = 64;
  private static final int MAX_FILES_OF_TASK = 3;
  private static final int READERS = 4;

  /** A task's models are not those of a deleted one of its name. */
  private record Key(String task, long deletedThroughRound, String sha256) {}

  private record Held(long serial, CompletableFuture<ModelFile> file) {}

  private final KafkaTransport kafka;
  private final AtomicLong serials = new AtomicLong();
  private final Object writing = new Object();
  private final Path folder;
  private final ExecutorService readers =
      Executors.newFixedThreadPool(
          READERS,
          new ThreadFactoryBuilder().setNameFormat("gateway-models-%d").setDaemon(true).build());
  private final Cache<Key, Held> files =
      CacheBuilder.newBuilder()
          .concurrencyLevel(1)
          .maximumSize(MAX_FILES)
          .expireAfterAccess(Duration.ofMinutes(10))
          .removalListener(ModelFiles::release)
          .build();

  public ModelFiles(KafkaTransport kafka, Path folder) {
    this.kafka = kafka;
    this.folder = folder;
  }

  /** Frees the disk of files that nobody has asked for lately. */
  public void cleanUp() {
    files.cleanUp();
  }

  @Override
  public void close() {
    readers.shutdownNow();
    files.invalidateAll();
  }

  CompletableFuture<ModelFile> result(TaskState task, TaskState.EndedRound ended) {
    RoundId round = new RoundId(task.getTask(), ended.getRound());
    ResultSummary result = ended.getResult();
    return get(
        task,
        result.getSha256(),
        spool ->
            new ModelFile(
                folder,
                kafka.result(round, ended, spool, Progress.NONE),
                result.getSha256(),
                result.getFormat()));
  }

  /** Only among the task's own records, so that a digest opens nothing of another task. */
  CompletableFuture<ModelFile> named(TaskState task, String sha256) {
    if (task.hasNewestResult() && task.getNewestResult().getResult().getSha256().equals(sha256)) {
      return result(task, task.getNewestResult());
    }
    return get(
        task,
        sha256,
        spool -> {
          Bytes model =
              new Bases(kafka.broker())
                  .find(sha256, record -> isOf(task, record), spool)
                  .orElseThrow(
                      () ->
                          Problem.notFound(
                              "task "
                                  + Text.quote(task.getTask())
                                  + " has no model with sha256 "
                                  + Text.quote(sha256)));
          return new ModelFile(folder, model, sha256, Formats.detect(model).name());
        });
  }

  /** Writes the body to Kafka, and returns its SHA-256. */
  String put(TaskState task, RequestBody body) {
    try (Spool spool = Spool.inFolder(folder)) {
      Bytes model = body.readInto(spool);
      Format format = formatOf(model);
      String sha256;
      synchronized (writing) { // Each takes a producer with its buffer.
        sha256 = kafka.putModel(task.getTask(), model, Progress.NONE);
      }
      files.put(
          key(task, sha256),
          hold(
              CompletableFuture.completedFuture(
                  new ModelFile(folder, model, sha256, format.name()))));
      dropOlder(task);
      return sha256;
    }
  }

  private static Format formatOf(Bytes model) {
    try {
      Format format = Formats.detect(model);
      format.layout(model);
      return format;
    } catch (Spool.Failure e) {
      throw e;
    } catch (FedstreamException e) {
      throw new Problem(400, e.code(), e.getMessage());
    }
  }

  private CompletableFuture<ModelFile> get(
      TaskState task, String sha256, Function<Spool, ModelFile> read) {
    Key key = key(task, sha256);
    Supplier<ModelFile> load =
        () -> {
          dropOlder(task);
          try (Spool spool = Spool.inFolder(folder)) {
            return read.apply(spool);
          }
        };
    Held held =
        files
            .asMap()
            .computeIfAbsent(key, unused -> hold(CompletableFuture.supplyAsync(load, readers)));
    return held.file()
        .whenComplete(
            (found, failure) -> {
              if (failure != null) {
                files.asMap().remove(key, held);
              }
            });
  }

  private Held hold(CompletableFuture<ModelFile> file) {
    return new Held(serials.incrementAndGet(), file);
  }

  /** Downloads that have begun keep their files. */
  private void dropOlder(TaskState task) {
    files.asMap().entrySet().stream()
        .filter(
            entry ->
                entry.getKey().task().equals(task.getTask()) && entry.getValue().file().isDone())
        .sorted(Comparator.comparingLong(entry -> -entry.getValue().serial()))
        .skip(MAX_FILES_OF_TASK - 1)
        .forEach(entry -> files.asMap().remove(entry.getKey(), entry.getValue()));
  }

  /** An upload has no round. */
  private static boolean isOf(TaskState task, ConsumerRecord<byte[], byte[]> record) {
    Long round = Longs.tryParse(Records.header(record, Headers.ROUND));
    return Records.hasKey(record, task.getTask())
        && (round == null
            || !task.hasDeletedThroughRound()
            || round > task.getDeletedThroughRound());
  }

  private static Key key(TaskState task, String sha256) {
    return new Key(
        task.getTask(), task.hasDeletedThroughRound() ? task.getDeletedThroughRound() : -1, sha256);
  }

  private static void release(RemovalNotification<Key, Held> removed) {
    var unused = Objects.requireNonNull(removed.getValue()).file().thenAccept(ModelFile::release);
  }
}

package io.fedstream.study;

import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.wire.Topic;
import java.io.File;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/** A broker whose housekeeping takes seconds in place of days, and the means to measure it. */
final class Storage implements AutoCloseable {
  static final int PARTITIONS = 2;
  static final int SEGMENT_BYTES = 1 << 20;
  static final String OFFSETS = "__consumer_offsets";

  private static final Map<String, String> BROKER_SETTINGS =
      Map.of(
          "log.segment.bytes", Integer.toString(SEGMENT_BYTES),
          "offsets.topic.segment.bytes", Integer.toString(SEGMENT_BYTES),
          "log.roll.ms", "1000",
          "log.index.size.max.bytes", "4096",
          "log.initial.task.delay.ms", "0",
          "log.retention.check.interval.ms", "250",
          "log.segment.delete.delay.ms", "0",
          "log.cleaner.backoff.ms", "250",
          "log.cleaner.min.cleanable.ratio", "0.01");

  private final Folder folder;
  private final EmbeddedBroker broker;
  private final Admin admin;

  Storage(Folder folder) {
    this.folder = folder;
    this.broker = EmbeddedBroker.start(folder.kafka(), 0, BROKER_SETTINGS);
    this.admin = Admin.create(Map.of("bootstrap.servers", broker.bootstrap()));
  }

  static String name(Topic topic) {
    return topic.named(Topic.DEFAULT_PREFIX);
  }

  String bootstrap() {
    return broker.bootstrap();
  }

  /** Of the topics that pruning leaves to Kafka. */
  void retainFor(Duration retention) {
    var change =
        new AlterConfigOp(
            new ConfigEntry("retention.ms", Long.toString(retention.toMillis())),
            AlterConfigOp.OpType.SET);
    join(
        admin
            .incrementalAlterConfigs(
                Stream.of(Topic.RESULTS, Topic.RECEIPTS, Topic.EVENTS)
                    .collect(
                        Collectors.toMap(
                            topic -> new ConfigResource(ConfigResource.Type.TOPIC, name(topic)),
                            topic -> List.of(change))))
            .all());
  }

  Footprint measure() {
    Map<String, Footprint.Usage> topics = new TreeMap<>();
    List<String> names = new ArrayList<>(List.of(OFFSETS));
    Topic.OF_JOB.stream().map(Storage::name).forEach(names::add);
    names.forEach(name -> topics.put(name, usage(name)));
    File newest = newestCheckpoint().orElseThrow();
    long checkpoint = bytes(newest);
    long checkpoints = bytes(folder.checkpoints().toFile());
    // Flink may have been deleting it meanwhile.
    return newestCheckpoint().orElseThrow().equals(newest)
        ? new Footprint(topics, checkpoint, checkpoints)
        : measure();
  }

  /** 0 if there is none. */
  long checkpointNumber() {
    return newestCheckpoint().map(Storage::number).orElse(0L);
  }

  @Override
  public void close() {
    admin.close();
    broker.close();
  }

  private Optional<File> newestCheckpoint() {
    return inside(folder.checkpoints().toFile())
        .flatMap(Storage::inside)
        .filter(checkpoint -> new File(checkpoint, "_metadata").exists())
        .max(Comparator.comparingLong(Storage::number));
  }

  private static long number(File checkpoint) {
    return Long.parseLong(checkpoint.getName().substring("chk-".length()));
  }

  /** Counts the segments, whose indexes come and go with them. */
  private Footprint.Usage usage(String topic) {
    List<TopicPartition> partitions =
        IntStream.range(0, topic.equals(name(Topic.UPDATES)) ? PARTITIONS : 1)
            .mapToObj(partition -> new TopicPartition(topic, partition))
            .toList();
    long bytes =
        partitions.stream()
            .flatMap(partition -> inside(folder.kafka().resolve(partition.toString()).toFile()))
            .filter(file -> file.getName().contains(".log"))
            .mapToLong(File::length)
            .sum();
    return new Footprint.Usage(
        bytes,
        offsets(partitions, OffsetSpec.earliest()),
        offsets(partitions, OffsetSpec.latest()));
  }

  private long offsets(List<TopicPartition> partitions, OffsetSpec which) {
    var request = partitions.stream().collect(Collectors.toMap(Function.identity(), p -> which));
    return join(admin.listOffsets(request).all()).values().stream()
        .mapToLong(found -> found.offset())
        .sum();
  }

  private static long bytes(File file) {
    return file.isFile() ? file.length() : inside(file).mapToLong(Storage::bytes).sum();
  }

  // Unlike Files.list, this bears with a folder that is deleted meanwhile.
  private static Stream<File> inside(File folder) {
    return Stream.ofNullable(folder.listFiles()).flatMap(Stream::of);
  }

  private static <T> T join(KafkaFuture<T> future) {
    return future.toCompletionStage().toCompletableFuture().join();
  }
}

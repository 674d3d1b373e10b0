package io.fedstream.round.harness;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The seven topics, stamped by a clock that only the test moves. It outlives a crash. */
public final class MemoryBroker {
  private static final int MAX_RECORD_BYTES = 1 << 20;

  private final Map<Topic, List<MemoryPartition>> topics = new EnumMap<>(Topic.class);
  private long nowMs = 1_700_000_000_000L;
  private Watcher watcher = Watcher.NONE;
  private long jobWrites;
  private long failingJobWrite = -1;

  public MemoryBroker(int updatePartitions) {
    for (Topic topic : Topic.OF_JOB) {
      int partitions = topic == Topic.UPDATES ? updatePartitions : 1;
      topics.put(topic, IntStream.range(0, partitions).mapToObj(MemoryPartition::new).toList());
    }
  }

  void watch(Watcher newWatcher) {
    watcher = newWatcher;
  }

  /** Lets this many more of the job's writes succeed, and fails the one after them. */
  public void failAfter(long moreWrites) {
    failingJobWrite = jobWrites + moreWrites;
  }

  public long nowMs() {
    return nowMs;
  }

  /** A negative time turns the clock back, as a change of leader can. */
  public void advance(long millis) {
    nowMs += millis;
  }

  public int lanes() {
    return topics.get(Topic.UPDATES).size();
  }

  public MemoryPartition partition(Topic topic, int partition) {
    return topics.get(topic).get(partition);
  }

  public MemoryPartition updates(int partition) {
    return partition(Topic.UPDATES, partition);
  }

  public List<LogRecord> records(Topic topic) {
    return topics.get(topic).stream().flatMap(partition -> partition.records().stream()).toList();
  }

  public LogRecord append(
      Topic topic,
      int partition,
      byte @Nullable [] key,
      byte[] value,
      List<LogRecord.Header> headers) {
    if (value.length > MAX_RECORD_BYTES) {
      throw new AssertionError("a record of " + value.length + " bytes was written to " + topic);
    }
    LogRecord record = partition(topic, partition).append(nowMs, key, value, headers);
    watcher.appended(topic, record);
    return record;
  }

  LogRecord appendForJob(OutRecord record) {
    if (jobWrites++ == failingJobWrite) {
      throw new MemoryUpdateLog.Unreachable();
    }
    return append(record);
  }

  public LogRecord append(OutRecord record) {
    List<LogRecord.Header> headers = new ArrayList<>(record.headers().size());
    record.headers().forEach(h -> headers.add(header(h.getKey(), h.getValue())));
    return append(
        record.topic(),
        record.partition() == null ? 0 : record.partition(),
        record.key().getBytes(UTF_8),
        record.value(),
        headers);
  }

  public static LogRecord.Header header(String name, String value) {
    return new LogRecord.Header(name, value.getBytes(UTF_8));
  }
}

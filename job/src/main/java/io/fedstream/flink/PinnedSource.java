package io.fedstream.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.kafka.Deployment;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.io.IOException;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.SupportsSplitReassignmentOnRecovery;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitSerializer;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** Reads one topic, with partitions dealt by {@link PartitionAssigner}. */
final class PinnedSource
    implements Source<LogRecord, KafkaPartitionSplit, String>, SupportsSplitReassignmentOnRecovery {
  private static final long serialVersionUID = 1L;

  private final Deployment deployment;
  private final Topic topic;

  PinnedSource(Deployment deployment, Topic topic) {
    this.deployment = deployment;
    this.topic = topic;
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.CONTINUOUS_UNBOUNDED;
  }

  @Override
  public SourceReader<LogRecord, KafkaPartitionSplit> createReader(SourceReaderContext context) {
    return new PinnedReader(deployment, topic, context);
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, String> createEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context) {
    return new PartitionAssigner(context, deployment.kafka(), null);
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, String> restoreEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context, String identity) {
    return new PartitionAssigner(context, deployment.kafka(), identity);
  }

  @Override
  public SimpleVersionedSerializer<KafkaPartitionSplit> getSplitSerializer() {
    return new KafkaPartitionSplitSerializer();
  }

  @Override
  public SimpleVersionedSerializer<String> getEnumeratorCheckpointSerializer() {
    return new SimpleVersionedSerializer<>() {
      @Override
      public int getVersion() {
        return FormatVersion.CURRENT;
      }

      @Override
      public byte[] serialize(String identity) {
        return identity.getBytes(UTF_8);
      }

      @Override
      public String deserialize(int version, byte[] bytes) throws IOException {
        CodecSerializer.checkVersion(version);
        return new String(bytes, UTF_8);
      }
    };
  }
}

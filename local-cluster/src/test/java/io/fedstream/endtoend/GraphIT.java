package io.fedstream.endtoend;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.flink.CodecSerializer;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.flink.api.common.typeutils.base.StringSerializer;
import org.apache.flink.api.common.typeutils.base.VoidSerializer;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.topology.DefaultLogicalTopology;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.apache.flink.streaming.runtime.operators.sink.SinkWriterOperatorFactory;
import org.junit.jupiter.api.Test;

/** What the promises need of the graph holds even on a cluster that is configured against it. */
class GraphIT extends EndToEnd {
  private StreamGraph graph() {
    return ownJob()
        .set("execution.checkpointing.unaligned.enabled", "true")
        .set("execution.checkpointing.mode", "AT_LEAST_ONCE")
        .set("pipeline.generic-types", "true")
        .set("pipeline.object-reuse", "false")
        .set("pipeline.operator-chaining.enabled", "false")
        .define()
        .getStreamGraph();
  }

  @Test
  void checkpointsAreAlignedAndSinksWriteAtLeastOnce() {
    StreamGraph graph = graph();

    var checkpoints =
        graph.getJobGraph().getCheckpointingSettings().getCheckpointCoordinatorConfiguration();
    assertThat(checkpoints.isCheckpointingEnabled()).isTrue();
    assertThat(checkpoints.isExactlyOnce()).isTrue();
    assertThat(checkpoints.isUnalignedCheckpointsEnabled()).isFalse();
    assertThat(graph.getStreamNodes())
        .map(node -> (Object) node.getOperatorFactory())
        .filteredOn(SinkWriterOperatorFactory.class::isInstance)
        .extracting("sink.deliveryGuarantee")
        .containsExactly(DeliveryGuarantee.AT_LEAST_ONCE, DeliveryGuarantee.AT_LEAST_ONCE);
  }

  @Test
  void nothingUsesKryoAndEveryOperatorHasAUid() {
    StreamGraph graph = graph();

    assertThat(graph.getExecutionConfig().getSerializerConfig().hasGenericTypesDisabled()).isTrue();
    assertThat(
            graph.getStreamNodes().stream()
                .filter(node -> !node.getTransformationUID().contains("-sink"))
                .flatMap(n -> Stream.of(n.getTypeSerializerOut(), n.getStateKeySerializer()))
                .filter(Objects::nonNull))
        .isNotEmpty()
        .hasOnlyElementsOfTypes(
            CodecSerializer.class, StringSerializer.class, VoidSerializer.class);
    assertThat(graph.getStreamNodes())
        .map(StreamNode::getTransformationUID)
        .as("savepoints name these")
        .doesNotContainNull()
        .contains(
            "commands",
            "sequencer",
            "sequencer-sink",
            "updates",
            "check-headers",
            "lane",
            "ledger",
            "ledger-sink",
            "refold",
            "merge",
            "prepare",
            "measure",
            "reduce",
            "step",
            "publish",
            "export");
  }

  @Test
  void updatesReachTheirLaneWithinOneChain() {
    assertThat(graph().getJobGraph().getVertices())
        .map(JobVertex::getName)
        .contains("Source: Updates -> Check headers -> Lane")
        .anyMatch(name -> name.startsWith("Source: Commands -> Sequencer"));
  }

  /**
   * Feedback that the Sequencer has passed on would be lost if its receiver alone were restored.
   */
  @Test
  void theSequencerIsRestoredTogetherWithTheOtherStages() {
    assertThat(DefaultLogicalTopology.fromJobGraph(graph().getJobGraph()).getAllPipelinedRegions())
        .hasSize(1);
  }

  @Test
  void aParallelismAboveTheKeyGroupsIsRefused() {
    assertRefused(ownJob().parallelism(361)::define, "361", "the limit is 360");
  }
}

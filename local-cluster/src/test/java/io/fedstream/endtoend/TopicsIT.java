package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The job creates its topics, and refuses those on which it could not keep its promises. */
@Tag("slow")
class TopicsIT extends EndToEnd {
  private static final String TIMESTAMPS = "message.timestamp.type";

  @Test
  void createsTheSevenTopics() {
    OwnJob job = ownJob();
    job.setUp();

    assertThat(join(job.admin().listTopics().names()))
        .filteredOn(name -> name.startsWith(job.topic("")))
        .map(name -> name.substring(job.topic("").length()))
        .containsExactlyInAnyOrder(
            "updates", "commands", "results", "manifests", "receipts", "events", "tasks");
    assertThat(partitions(job, "commands")).isEqualTo(1);
    assertThat(partitions(job, "updates")).isEqualTo(2);
    assertThat(setting(job, "commands", TIMESTAMPS)).isEqualTo("LogAppendTime");
    assertThat(setting(job, "updates", TIMESTAMPS)).isEqualTo("LogAppendTime");
    assertThat(setting(job, "manifests", "retention.ms")).isEqualTo("-1");
    assertThat(setting(job, "tasks", "cleanup.policy")).isEqualTo("compact");
    assertThat(setting(job, "results", "cleanup.policy")).isEqualTo("delete");
  }

  @Test
  void worksOnTopicsThatAnOperatorCreated() {
    OwnJob job = ownJob();
    create(job, "updates", 3, Map.of(TIMESTAMPS, "LogAppendTime"));
    job.start();

    PlainRound round = job.round("t", 1).start(Model.of(0));
    round.send(2, "a", Model.of(8));
    assertThat(round.complete().awaitResult().floats("w")).containsExactly(8);
    assertThat(round.awaitManifest().getLanesList()).hasSize(3);
  }

  @ParameterizedTest
  @CsvSource({
    "commands, 2, message.timestamp.type, LogAppendTime, has 2 partitions",
    "commands, 1, message.timestamp.type, CreateTime, LogAppendTime",
    "updates, 2, message.timestamp.type, CreateTime, LogAppendTime",
    "results, 1, cleanup.policy, compact, is compacted",
    "results, 1, max.message.bytes, 500000, max.message.bytes=500000"
  })
  void refusesAnUnfitTopic(String kind, int partitions, String setting, String value, String why) {
    OwnJob job = ownJob();
    create(job, kind, partitions, Map.of(setting, value));

    assertRefused(job::define, job.topic(kind), why);
  }

  @Test
  void refusesAChangedPartitionCount() {
    OwnJob job = ownJob();
    job.setUp();
    assertRefused(() -> job.define("--partitions", "3"), "has 2 partitions", "--partitions is 3");

    grow(job, 3);
    assertRefused(job::define, "had 2 partition(s) and now has 3");
    assertRefused(job.from("file:///any-checkpoint")::define, "had 2 partition(s) and now has 3");
  }

  @Test
  void aTaskManagerWithAnotherSecretSaysSo() {
    OwnJob job = ownJob().set("restart-strategy.type", "none");
    var submitted = job.define();
    job.changeSecret();

    job.submit(submitted);

    assertThat(job.awaitFailure()).hasMessageContaining("on this TaskManager differs");
  }

  @Test
  void refusesAnotherSecret() {
    OwnJob job = ownJob();
    job.setUp();
    job.changeSecret();

    assertRefused(job::define, "another secret");
    assertRefused(job.from("file:///any-checkpoint")::define, "another secret");
  }

  /** A replay would end every old round again, this time with no updates. */
  @Test
  void refusesAnUpdatesTopicThatWasCreatedAgain() {
    OwnJob job = ownJob();
    job.setUp();
    recreateUpdates(job);

    assertRefused(job::define, job.topic("updates"), "deleted and created again");
  }

  /** Two jobs at once, since each notices only at its next periodic check. */
  @Test
  void aRunningJobEndsIfItsUpdatesTopicGrowsOrIsReplaced() {
    OwnJob grown = ownJob();
    OwnJob replaced = ownJob();
    grown.start();
    replaced.start();

    grow(grown, 3);
    recreateUpdates(replaced);

    assertThat(grown.awaitFailure())
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining("had 2 partition(s) and now has 3");
    assertThat(replaced.awaitFailure())
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining("deleted and created again");
  }

  private static void create(
      OwnJob job, String kind, int partitions, Map<String, String> settings) {
    NewTopic topic = new NewTopic(job.topic(kind), partitions, (short) 1).configs(settings);
    join(job.admin().createTopics(List.of(topic)).all());
    await("the new topic").until(() -> exists(job, kind));
  }

  private static void recreateUpdates(OwnJob job) {
    join(job.admin().deleteTopics(List.of(job.topic("updates"))).all());
    await("the deletion").until(() -> !exists(job, "updates"));
    create(job, "updates", 2, Map.of(TIMESTAMPS, "LogAppendTime"));
  }

  private static void grow(OwnJob job, int partitions) {
    var growth = Map.of(job.topic("updates"), NewPartitions.increaseTo(partitions));
    join(job.admin().createPartitions(growth).all());
    await("the new partition").until(() -> partitions(job, "updates") == partitions);
  }

  private static boolean exists(OwnJob job, String kind) {
    return join(job.admin().listTopics().names()).contains(job.topic(kind));
  }

  private static int partitions(OwnJob job, String kind) {
    var found = join(job.admin().describeTopics(List.of(job.topic(kind))).allTopicNames());
    return found.get(job.topic(kind)).partitions().size();
  }

  private static String setting(OwnJob job, String kind, String name) {
    ConfigResource topic = new ConfigResource(ConfigResource.Type.TOPIC, job.topic(kind));
    return join(job.admin().describeConfigs(List.of(topic)).all()).get(topic).get(name).value();
  }
}

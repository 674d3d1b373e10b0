package io.fedstream.crash;

import static io.fedstream.crash.Traffic.header;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.cluster.StateBackend;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** One data folder, from empty through a series of kills to an audit of all that it holds. */
final class Life implements AutoCloseable {
  private static final int MAX_ATTEMPTS = 6;

  private final Servers servers;
  private final Random random;
  private final Tally tally;
  private Traffic traffic;
  private long rounds;

  Life(Path folder, Servers.Layout layout, StateBackend backend, long seed, Tally tally)
      throws IOException {
    this.random = new Random(seed);
    this.servers = new Servers(Files.createDirectories(folder), layout, backend, random.nextLong());
    this.tally = tally;
  }

  /** The kills must come in an order in which their moments can. */
  void live(List<Kill> kills) {
    if (kills.stream().anyMatch(kill -> kill.moment() == Moment.BEFORE_FIRST_CHECKPOINT)) {
      servers.holdCheckpoints();
    }
    servers.start();
    for (Kill kill : kills) {
      if (tally.isFull()) {
        break;
      }
      switch (kill.moment()) {
        case FORMATTING -> killWhileFormatting(kill);
        case CREATING_TOPICS -> killWhileCreatingTopics(kill);
        default -> playUntilHit(kill);
      }
    }
    // Once this has ended, the job has also repeated all that it was going to.
    nextRound().playUndisturbed();
    checkCopies();
    verifyEveryRound();
  }

  @Override
  public void close() {
    servers.close();
    if (traffic != null) {
      traffic.close();
    }
  }

  private void killWhileFormatting(Kill kill) {
    Patience.await("Kafka's folder", () -> Files.exists(servers.kafka()));
    servers.kill(kill.victim());
    tally.add(servers.isFormatted() ? kill.missed() : kill);
    servers.start();
  }

  private void killWhileCreatingTopics(Kill kill) {
    Patience.await("a topic", () -> servers.isReady() || servers.hasTopic());
    tally.add(servers.isReady() ? kill.missed() : kill);
    servers.crash(kill.victim());
  }

  private void playUntilHit(Kill kill) {
    for (int attempt = 0; !nextRound().play(kill, attempt) && !tally.isFull(); attempt++) {
      assertThat(attempt + 1).as("misses of %s", kill).isLessThan(MAX_ATTEMPTS);
    }
  }

  private CrashRound nextRound() {
    servers.awaitReady();
    if (traffic == null) {
      traffic = new Traffic(servers);
    }
    return new CrashRound(servers, traffic, ++rounds, random.nextLong(), tally::add);
  }

  private void checkCopies() {
    Map<String, String> firstCopies = new HashMap<>();
    for (Topic topic : List.of(Topic.RESULTS, Topic.MANIFESTS, Topic.EVENTS)) {
      traffic.scan(
          topic,
          record -> {
            if (topic != Topic.EVENTS
                || List.of("completed", "aborted").contains(header(record, "type"))) {
              checkCopy(record, firstCopies);
            }
          });
    }
  }

  // Goes by round and chunk, so that a copy cannot hide behind another id.
  private void checkCopy(ConsumerRecord<String, byte[]> record, Map<String, String> firstCopies) {
    String place =
        record.topic()
            + " round "
            + header(record, "round")
            + " "
            + header(record, "type")
            + " "
            + header(record, "chunk");
    String content = record.key() + record.headers() + Sha256.of(record.value());
    String first = firstCopies.putIfAbsent(place, content);
    if (first != null) {
      assertThat(content).as("a copy of %s", place).isEqualTo(first);
      tally.addIdenticalCopy();
    }
  }

  private void verifyEveryRound() {
    for (long round = 1; round <= rounds; round++) {
      Run.fedstream(
              "verify",
              "--bootstrap=" + servers.bootstrap(),
              "--secret-file=" + servers.secret(),
              "--task=" + Traffic.TASK,
              "--round=" + round)
          .assertSucceeded();
      tally.addVerifiedRound();
    }
  }
}

package io.fedstream.crash;

import static io.fedstream.crash.Traffic.TASK;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.util.Durations;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Starts;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** One round with a kill in it. Clients go on sending whether or not the job is there. */
final class CrashRound {
  private static final int DEADLINE_MS = 4000;
  private static final int MAX_PUBLISH_DELAY_MS = 40;
  private static final int MAX_RANDOM_DELAY_MS = 1500;
  private static final int MAX_RECOVERY_DELAY_MS = 6000;

  private final Servers servers;
  private final Traffic traffic;
  private final long number;
  private final Random random;
  private final Consumer<Kill> landed;
  private final Uploads uploads;
  private final List<Cause> rejections = new ArrayList<>();
  private int sent;

  CrashRound(Servers servers, Traffic traffic, long number, long seed, Consumer<Kill> landed) {
    this.servers = servers;
    this.traffic = traffic;
    this.number = number;
    this.random = new Random(seed);
    this.landed = landed;
    this.uploads = new Uploads(number, random.nextLong());
  }

  /** Each miss makes the next {@code attempt} aim with more margin. Returns whether it hit. */
  boolean play(Kill kill, int attempt) {
    return switch (kill.moment()) {
      case BEFORE_FIRST_CHECKPOINT -> killBeforeFirstCheckpoint(kill);
      case MID_UPLOAD -> killMidUpload(kill);
      case BEFORE_PUBLISH -> killBeforePublish(kill, MAX_PUBLISH_DELAY_MS >> (2 * attempt));
      case BEFORE_DEADLINE -> killBeforeDeadline(kill, DEADLINE_MS << attempt);
      case RECOVERING -> killTwice(kill, MAX_RECOVERY_DELAY_MS >> attempt);
      case ANY -> killAtAnyTime(kill);
      case FORMATTING, CREATING_TOPICS -> throw new IllegalArgumentException(kill.toString());
    };
  }

  void playUndisturbed() {
    start();
    finish();
  }

  private boolean killBeforeFirstCheckpoint(Kill kill) {
    start();
    sendUpTo(random.nextInt(chunks() / 2, chunks()));
    traffic.awaitEvent(number, "started");
    servers.kill(kill.victim());
    assertThat(servers.newestCheckpoint()).as("the newest checkpoint").isZero();
    servers.allowCheckpoints();
    servers.start();
    finish();
    return report(kill, true);
  }

  private boolean killMidUpload(Kill kill) {
    start();
    int count = random.nextInt(1, chunks() - 1);
    while (!uploads.isMidUpload(count) || !uploads.isMidUpload(count + 1)) {
      count = random.nextInt(1, chunks() - 1);
    }
    sendWithCheckpointUpTo(count);
    var inFlight = traffic.queue(uploads.chunks().get(sent++));
    Patience.pause(random.nextInt(5));
    servers.crash(kill.victim());
    traffic.acknowledged(inFlight);
    sendUpTo(chunks());
    askAsAClient();
    finish();
    return report(kill, true);
  }

  private boolean killBeforePublish(Kill kill, int maxDelayMs) {
    start();
    sendWithCheckpointUpTo(chunks());
    complete();
    traffic.awaitEvent(number, "closing");
    Patience.pause(random.nextInt(maxDelayMs + 1));
    long deadAt = servers.crash(kill.victim());
    // The job stamps the final event as it writes it, on the clock of this same machine.
    boolean hit = traffic.awaitEvent(number, "completed", "aborted").timestamp() > deadAt;
    check(Complete.Trigger.COORDINATOR);
    return report(kill, hit);
  }

  private boolean killBeforeDeadline(Kill kill, int deadlineMs) {
    long due = start(blankStart().setDeadline(Durations.fromMillis(deadlineMs))) + deadlineMs;
    traffic.awaitEvent(number, "started");
    servers.awaitNextCheckpoint();
    if (servers.kill(Victim.JOB) >= due) {
      servers.start();
      traffic.awaitEvent(number, "aborted");
      return report(kill, false);
    }
    sendUpTo(chunks());
    Patience.await("the deadline", () -> System.currentTimeMillis() > due);
    servers.start();
    check(Complete.Trigger.DEADLINE);
    return report(kill, true);
  }

  private boolean killTwice(Kill kill, int maxDelayMs) {
    start();
    sendWithCheckpointUpTo(random.nextInt(chunks()));
    servers.crash(kill.victim());
    landed.accept(kill.missed());
    Patience.pause(random.nextInt(maxDelayMs + 1));
    boolean hit = !servers.isReady();
    servers.crash(kill.victim());
    finish();
    return report(kill, hit);
  }

  private boolean killAtAnyTime(Kill kill) {
    var later =
        CompletableFuture.delayedExecutor(random.nextInt(MAX_RANDOM_DELAY_MS), MILLISECONDS);
    var killing = CompletableFuture.runAsync(() -> servers.crash(kill.victim()), later);
    try {
      start();
      sendWithCheckpointUpTo(chunks());
      complete();
    } finally {
      killing.join();
    }
    check(Complete.Trigger.COORDINATOR);
    return report(kill, true);
  }

  private boolean report(Kill kill, boolean hit) {
    landed.accept(hit ? kill : kill.missed());
    return hit;
  }

  private void start() {
    start(blankStart());
  }

  /** Returns the broker's time. */
  private long start(Start.Builder start) {
    return traffic.send(number, Command.newBuilder().setStart(start)).timestamp();
  }

  private void sendWithCheckpointUpTo(int count) {
    if (random.nextInt(4) > 0) {
      sendUpTo(random.nextInt(count + 1));
      servers.awaitNextCheckpoint();
    }
    sendUpTo(count);
  }

  private void sendUpTo(int count) {
    while (sent < count) {
      traffic.send(uploads.chunks().get(sent++));
    }
  }

  private void finish() {
    sendUpTo(chunks());
    complete();
    check(Complete.Trigger.COORDINATOR);
  }

  private void complete() {
    if (random.nextInt(3) == 0) {
      uploads.secondUpdateInAnotherPartition().forEach(traffic::send);
      rejections.add(Cause.DUPLICATE);
    }
    traffic.send(number, Command.newBuilder().setComplete(Complete.getDefaultInstance()));
  }

  /** It knows only its id and the task, and asks as soon as Kafka answers. */
  private void askAsAClient() {
    try (Coordinator client = coordinator()) {
      Round round = client.round(TASK, number);
      String last = uploads.chunks().get(chunks() - 1).key();
      for (String id : List.of(last, Uploads.FIRST_CLIENT)) {
        assertThat(round.verdict(id).map(Receipt::getAccepted))
            .as("%s in %s", id, round)
            .hasValue(true);
      }
      assertThat(client.openRound(TASK).map(Round::number)).hasValue(number);
    }
  }

  private void check(Complete.Trigger trigger) {
    traffic.awaitEvent(number, "completed", "aborted");
    servers.awaitReady();
    try (Coordinator client = coordinator()) {
      Round round = client.round(TASK, number);
      Manifest manifest = round.awaitManifest();
      assertThat(manifest.getMembersList().stream().map(CrashRound::weighed))
          .as("the members of %s", round)
          .containsExactlyInAnyOrderElementsOf(uploads.weights().entrySet());
      assertThat(manifest.getRejectedList().stream().map(Receipt::getCause))
          .as("the rejections of %s, where a record that was read twice would show", round)
          .containsExactlyElementsOf(rejections);
      assertThat(manifest.getTrigger()).isEqualTo(trigger);
      assertThat(round.awaitResult().tensors())
          .as("the result of %s", round)
          .isEqualTo(blankStart().getRule().hasMedian() ? uploads.median() : uploads.mean());
      assertThat(round.verdict(Uploads.FIRST_CLIENT).map(Receipt::getAccepted)).hasValue(true);
      assertThat(client.openRound(TASK)).isEmpty();
    }
  }

  private Coordinator coordinator() {
    return new Coordinator(Connection.to(servers.bootstrap()).withTimeout(Patience.LIMIT));
  }

  private int chunks() {
    return uploads.chunks().size();
  }

  /** Rounds take turns at each way through the job. This optimiser and clipping leave the mean. */
  private Start.Builder blankStart() {
    Start.Builder start = Starts.like(Uploads.blankModel());
    if (number % 4 == 2) {
      start.getRuleBuilder().getMedianBuilder();
    } else if (number % 4 != 1) {
      start.getRuleBuilder().getFedAvgMBuilder();
    }
    if (number % 4 == 3) {
      start.getPrivacyBuilder().setClipNorm(1e30);
    } else {
      start.addReset("privacy");
    }
    return start;
  }

  private static Map.Entry<String, Double> weighed(Member member) {
    return Map.entry(member.getClient(), member.getWeight());
  }
}

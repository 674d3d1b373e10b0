package io.fedstream.study;

import static io.fedstream.study.Script.TASK;

import com.google.protobuf.util.Durations;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Pruning;
import io.fedstream.client.Round;
import io.fedstream.client.Starts;
import io.fedstream.cluster.ChildMain;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.util.ExceptionUtils;

/**
 * The coordinator's process, with the arguments {@code BOOTSTRAP FOLDER ROUNDS SITES SEED}. It
 * saves nothing: each step follows from the tasks topic. It prunes all the time, also while a round
 * is open or the job is dead.
 */
public final class StudyCoordinator {
  private static final Duration DEADLINE = Duration.ofMillis(200);
  private static final Duration EXTENSION = Duration.ofSeconds(1);
  private static final Duration PRUNING_INTERVAL = Duration.ofMillis(250);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(10);

  private final Coordinator coordinator;
  private final Folder folder;
  private final Script script;

  private StudyCoordinator(Coordinator coordinator, Folder folder, Script script) {
    this.coordinator = coordinator;
    this.folder = folder;
    this.script = script;
  }

  public static void main(String[] args) throws IOException {
    ChildMain.endWithParent();
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, failure) -> {
          System.err.println(ExceptionUtils.stringifyException(failure));
          Runtime.getRuntime().halt(1);
        });
    var process =
        new StudyCoordinator(
            new Coordinator(Connection.to(args[0]).withTimeout(Processes.PATIENCE)),
            new Folder(Path.of(args[1])),
            Script.parse(args[2], args[3], args[4]));
    new Thread(process::pruneForEver, "pruning").start();
    while (true) {
      process.step();
    }
  }

  private void step() throws IOException {
    TaskState state = coordinator.state(TASK);
    int next = (int) Math.max(0, TaskStates.lastEnded(state)) + 1;
    if (state.hasOpen()) {
      seeThrough(state.getOpen());
    } else if (next > script.rounds() || Files.exists(folder.pauseBefore(next))) {
      LockSupport.parkNanos(POLL_INTERVAL.toNanos());
    } else {
      coordinator.start(TASK, next, start(next));
    }
  }

  private void seeThrough(TaskState.OpenRound open) {
    int number = (int) open.getRound();
    Round round = coordinator.round(TASK, number);
    if (number == Script.EXTENDED_ROUND && !isExtended(open)) {
      round.extend(EXTENSION);
    }
    if (script.closing(number) == Script.Closing.COORDINATOR) {
      int expected = script.members(number).size();
      while (round.status().getNumInputsAggregatedAndIncluded() < expected) {
        LockSupport.parkNanos(POLL_INTERVAL.toNanos());
      }
      round.requestCompletion();
    }
    round.awaitManifest();
  }

  static boolean isExtended(TaskState.OpenRound open) {
    return open.getDeadlineMs() > open.getStartedAtMs() + DEADLINE.toMillis();
  }

  private Start start(int round) throws IOException {
    Start.Builder start = Starts.like(Sites.model(new float[Script.ELEMENTS]));
    for (int site : script.roster(round)) {
      start.addRoster(
          Participant.newBuilder()
              .setClient(Script.name(site))
              .setMaxWeight(script.maxWeight(round, site))
              .setPublicKey(Files.readString(folder.publicKey(script.keyName(round, site)))));
    }
    start.addReset("exclude");
    script.excluded(round).forEach(site -> start.addExclude(Script.name(site)));
    if (script.usesOptimiser(round)) {
      start.setRule(
          Rule.newBuilder()
              .setFedAvgM(
                  Rule.FedAvgM.newBuilder()
                      .setServerLearningRate(Script.LEARNING_RATE)
                      .setServerMomentum(Script.MOMENTUM)));
    }
    int members = script.members(round).size();
    return switch (script.closing(round)) {
      case COORDINATOR -> start.build();
      case GOAL -> start.setGoal(members).setGrace(Durations.fromMillis(50)).build();
      case GRACE -> start.setGoal(members - 1).setGrace(Durations.fromHours(1)).build();
      case DEADLINE ->
          start
              .setDeadline(Durations.fromMillis(DEADLINE.toMillis()))
              .setMinClients(members)
              .setWaitForMinimum(true)
              .build();
    };
  }

  private void pruneForEver() {
    while (true) {
      Pruning pruning = coordinator.planPruning();
      pruning.deleteUpdates();
      pruning.deleteCommands();
      LockSupport.parkNanos(PRUNING_INTERVAL.toNanos());
    }
  }
}

package io.fedstream.bench;

import io.fedstream.FedstreamException;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Update;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;

/** Plays a study through the job, for all its sites at once, with made-up metrics and scores. */
final class LongStudy {
  static final String TASK = "long-study";

  private static final int ROUNDS_PER_NOTE = 200;

  private final Workload workload;
  private final int rounds;
  private final Random random = new Random(1);

  LongStudy(Workload workload, int rounds) {
    this.workload = workload;
    this.rounds = rounds;
  }

  /** Does nothing if the cluster has it from an earlier run. */
  void play(Connection kafka, Consumer<String> notes) {
    try (Coordinator lead = new Coordinator(kafka);
        Sender sender = new Sender(kafka)) {
      TaskState state = lead.state(TASK);
      if (TaskStates.lastStarted(state) >= 0) {
        requireWhole(lead.history(TASK));
        return;
      }
      lead.start(TASK, 1, workload.study(lead, TASK, rounds));
      for (int number = 1; number <= rounds + 1; number++) {
        Round round = lead.openRound(TASK).orElseThrow();
        for (int client = 0; client < workload.clients(); client++) {
          send(sender, number, client);
        }
        sender.flush();
        round.awaitManifest();
        if (number % ROUNDS_PER_NOTE == 0) {
          notes.accept("played " + number + " of " + rounds + " rounds");
        }
      }
      lead.awaitFinish(TASK, kafka.timeout());
    }
  }

  /** Whether every site has trained and scored in every round, and one round is best. */
  boolean isWhole(List<HistoryEntry> history) {
    long sites = workload.clients();
    return history.size() == rounds + 1
        && history.stream().filter(HistoryEntry::best).count() == 1
        && history.subList(0, rounds).stream()
            .allMatch(round -> round.members() == sites && round.scorers() == sites);
  }

  private void requireWhole(List<HistoryEntry> history) {
    if (!isWhole(history)) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "the data folder has an unfinished study, or one of another size: name a new folder");
    }
  }

  private void send(Sender sender, int round, int client) {
    Update update = workload.update(TASK, round, client);
    sender.send(
        Update.ofScore(TASK, round, "client-" + client, numbers(round, "auc")).withWeight(20));
    if (round <= rounds) {
      sender.send(update.withMetrics(numbers(round, "f1")));
    }
  }

  private Map<String, Double> numbers(int round, String third) {
    double error = 0.05 + 0.7 * Math.exp(-5.0 * round / rounds) + 0.1 * random.nextDouble();
    return Map.of(Workload.METRIC, 1 - error, "loss", 3 * error, third, 1 - error / 2);
  }
}

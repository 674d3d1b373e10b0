package io.fedstream.round.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.fedstream.proto.Code;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.round.harness.Consortium;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.secure.KeyHolder;
import io.fedstream.secure.Masker;
import io.fedstream.secure.SecureRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Secure studies in which the seed decides the order of the job's steps, who is absent, what is
 * sent twice and to which partition, and when the job or a holder dies. Signatures make a history a
 * hundred times as costly as a plain one, so there are fewer.
 */
class SecureSimulationTest {
  private static final int ROUNDS = 2;
  private static final int MAX_MOVES = 100_000;

  private enum Situation {
    JOB_DIED_BEFORE_OFFERS,
    JOB_DIED_AMONG_UPDATES,
    JOB_DIED_AMONG_ANSWERS,
    HOLDER_DIED_BEFORE_ANSWERING,
    HOLDER_ANSWERED_AGAIN,
    ANSWER_FOLDED_AGAIN,
    UPDATE_FOLDED_AGAIN,
    UPDATE_TOO_LATE,
    PRUNED
  }

  private final Set<Situation> reached = EnumSet.noneOf(Situation.class);

  @Test
  void everyHistoryGivesItsMembersMeanAndOneAnswerForEachKey(@TempDir Path folder) {
    long count = Math.max(1, Histories.COUNT / 400);
    long first = Long.getLong("simulation.seed", 0);
    for (long seed = first; seed < first + count; seed++) {
      try (Consortium consortium = new Consortium(folder.resolve("seed-" + seed))) {
        new Run(new Random(seed * 0x9E3779B97F4A7C15L), consortium).play();
      } catch (RuntimeException | AssertionError e) {
        throw new AssertionError(
            "Repeat it with -Dsimulation.seed=" + seed + " -Dsimulation.histories=1", e);
      }
    }
    if (count >= 25) {
      assertThat(reached).contains(Situation.values());
    }
  }

  private record Contribution(double value, double weight) {}

  private final class Run {
    private final Random random;
    private final Consortium consortium;
    private final Rig rig;
    private final boolean prunes;
    private final List<Snapshot> checkpoints = new ArrayList<>(List.of(Snapshot.NONE));

    /** Each upload's chunks go in order, and uploads mix. */
    private final List<Deque<Draft>> underWay = new ArrayList<>();

    private final Map<String, Contribution> contributions = new HashMap<>();
    private final Map<String, SecureRecord> saidByHolders = new HashMap<>();
    private final Set<String> done = new HashSet<>();

    Run(Random random, Consortium consortium) {
      this.random = random;
      this.consortium = consortium;
      this.rig = new Rig(random.nextInt(1, 4), settings());
      this.prunes = oneIn(4);
    }

    void play() {
      rig.ask(
          1,
          Starts.mean(
              consortium.setting(),
              "'goal': 3",
              "'repeat': {'lastRound': " + ROUNDS + ", 'metric': 'loss'}"));
      for (int moves = 0; !rig.out().taskState().hasFinish(); moves++) {
        assertThat(moves).as("moves").isLessThan(MAX_MOVES);
        move(rig.out().taskState().getOpen());
      }
      rig.run();
      assertThat(rig.out().taskState().getFinish().getReason()).isEqualTo(Finish.Reason.LAST_ROUND);
      IntStream.rangeClosed(1, ROUNDS + 1).forEach(this::check);
      rig.assertNoRoundIsHeld();
    }

    private void move(TaskState.OpenRound open) {
      switch (random.nextInt(40)) {
        case 0 -> crash(open.getSecure());
        case 1, 2 -> checkpoint();
        case 3 -> {
          String holder = oneOf(Consortium.HOLDERS);
          note(
              open.getSecure().getMissingAnswersList().contains(holder),
              Situation.HOLDER_DIED_BEFORE_ANSWERING);
          consortium.kill(holder);
          done.removeIf(what -> what.startsWith("holder " + holder));
        }
        case 4, 5, 6 -> hold(oneOf(Consortium.HOLDERS), open);
        case 7, 8, 9, 10 -> train(oneOf(Consortium.SITES), open);
        case 11, 12, 13, 14, 15, 16, 17, 18, 19, 20 -> deliver();
        default -> rig.step(random, random.nextInt(12));
      }
      rig.broker().advance(random.nextInt(2));
    }

    private void hold(String id, TaskState.OpenRound open) {
      TaskState.SecureRound secure = open.getSecure();
      boolean answers = secure.hasRequest() && secure.getMissingAnswersList().contains(id);
      String what = "holder " + id + " " + open.getRound() + " " + answers;
      KeyHolder holder = consortium.holder(id);
      // A job that has restarted shows rounds that are over.
      if ((!answers && !secure.getMissingOffersList().contains(id))
          || holder.objection(open).isPresent()
          || !done.add(what)) {
        return;
      }
      SecureRecord said =
          answers
              ? holder.answer(open, () -> rig.out().request(open.getRound()))
              : holder.offer(open);
      SecureRecord copy = new SecureRecord(Bytes.wrap(said.values().toArray()), said.message());
      SecureRecord before = saidByHolders.putIfAbsent(what, copy);
      note(answers && before != null, Situation.HOLDER_ANSWERED_AGAIN);
      if (before != null) {
        assertThat(copy.message()).isEqualTo(before.message());
        assertThat(copy.values()).isEqualTo(before.values());
      }
      queue(copy);
    }

    private void train(String id, TaskState.OpenRound open) {
      long round = open.getRound();
      if (open.getSecure().getOffersCount() < Consortium.HOLDERS.size() || !done.add(id + round)) {
        return;
      }
      Contribution own = new Contribution(random.nextFloat(-100, 100), random.nextInt(1, 5000));
      contributions.put(id + round, own);
      Masker site =
          consortium.site(id, open, round == 1 ? Masker.NO_BASE : open.getStart().getBase());
      queue(site.score(own.weight(), Map.of("loss", own.value())));
      for (int attempt = oneIn(4) ? 0 : 1; attempt < 2 && round <= ROUNDS; attempt++) {
        queue(
            site.update(
                Map.of("w", Tensor.ofFloats(Shape.of(1), (float) own.value())),
                () -> rig.out().result(round - 1),
                own.weight(),
                Map.of()));
      }
    }

    private void queue(SecureRecord record) {
      List<Draft> chunks = Consortium.signed(record, random.nextInt(1, 3));
      for (int copy = oneIn(3) ? 0 : 1; copy < 2; copy++) {
        int partition = random.nextInt(rig.broker().lanes());
        underWay.add(
            chunks.stream()
                .map(chunk -> chunk.to(partition))
                .collect(Collectors.toCollection(ArrayDeque::new)));
      }
    }

    private void deliver() {
      if (!underWay.isEmpty()) {
        rig.send(oneOf(underWay).remove());
        underWay.removeIf(Deque::isEmpty);
      }
    }

    private void checkpoint() {
      if (prunes) {
        rig.run();
        if (rig.prune() > 0) {
          checkpoints.clear();
          reached.add(Situation.PRUNED);
        }
      }
      checkpoints.add(rig.snapshot());
    }

    private void crash(TaskState.SecureRound secure) {
      reached.add(
          secure.hasRequest()
              ? Situation.JOB_DIED_AMONG_ANSWERS
              : secure.getMissingOffersCount() > 0
                  ? Situation.JOB_DIED_BEFORE_OFFERS
                  : Situation.JOB_DIED_AMONG_UPDATES);
      rig.restore(
          oneIn(8) ? oneOf(checkpoints) : checkpoints.get(checkpoints.size() - 1), settings());
    }

    /** Reading a manifest or a result fails if any two of its copies differ. */
    private void check(int round) {
      Manifest manifest = rig.out().manifest(round);
      assertThat(manifest.getCode()).as(manifest.getMessage()).isEqualTo(Code.OK);
      if (round <= ROUNDS) {
        assertThat(manifest.getMembersCount()).isGreaterThanOrEqualTo(3);
        assertThat(rig.out().value(round))
            .isCloseTo(mean(manifest.getMembersList(), round), within(1e-5));
      }
      if (manifest.getScorersCount() >= 3) {
        assertThat(manifest.getScores().getMeans().getFieldsOrThrow("loss").getNumberValue())
            .isCloseTo(mean(manifest.getScorersList(), round), within(1e-9));
      } else {
        assertThat(manifest.getScores().getMeans().getFieldsMap()).isEmpty();
      }
      for (Receipt rejected : manifest.getRejectedList()) {
        note(
            rejected.getMessage().contains("another partition") && !rejected.getScore(),
            Situation.UPDATE_FOLDED_AGAIN);
        note(rejected.getMessage().contains("waits for its holders"), Situation.UPDATE_TOO_LATE);
      }
      note(answeredInTwoPartitions(manifest), Situation.ANSWER_FOLDED_AGAIN);
      if (!prunes && oneIn(3)) {
        rig.assertVerifies(round);
      }
    }

    private boolean answeredInTwoPartitions(Manifest manifest) {
      return manifest.hasResult()
          && rig.broker().records(Topic.UPDATES).stream()
                  .filter(
                      record ->
                          Arrays.equals(record.key(), new byte[] {'h', '1'})
                              && record.value().length == Long.BYTES)
                  .filter(
                      record ->
                          Long.toString(manifest.getRound()).equals(record.text(Headers.ROUND)))
                  .filter(
                      record ->
                          record.offset() < manifest.getLanes(record.partition()).getCutOffset())
                  .map(LogRecord::partition)
                  .distinct()
                  .count()
              > 1;
    }

    private double mean(List<Member> members, int round) {
      List<Contribution> all =
          members.stream().map(member -> contributions.get(member.getClient() + round)).toList();
      return all.stream().mapToDouble(each -> each.value() * each.weight()).sum()
          / all.stream().mapToDouble(Contribution::weight).sum();
    }

    private void note(boolean holds, Situation situation) {
      if (holds) {
        reached.add(situation);
      }
    }

    private Settings settings() {
      return oneIn(2) ? Settings.ROOMY : Settings.TIGHT;
    }

    private <T> T oneOf(List<T> all) {
      return all.get(random.nextInt(all.size()));
    }

    private boolean oneIn(int odds) {
      return random.nextInt(odds) == 0;
    }
  }
}

package io.fedstream.client.rounds;

import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Position;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * One task's rounds without their sites, from one pass over the manifests that each call takes
 * further. Safe for many threads.
 */
final class HistoryIndex {
  /** Sites choose how many metrics there are. Rounds past this many in all are read on demand. */
  private static final long MAX_HELD_NUMBERS = 100_000;

  /**
   * @param summary null if it is too large to hold
   */
  record Stored(RoundId round, Position position, @Nullable ManifestSummary summary) {}

  /**
   * @param scoring the manifest with the scores of its result
   * @param epsilon as the newest manifest up to it says, since one that spends none may not
   */
  record Row(Stored own, @Nullable Stored scoring, boolean isBest, @Nullable Double epsilon) {}

  /** A round that took scores. Those by which a study judged a result stay its scores. */
  private record Scoring(boolean isOfStudy, long round) {
    static final Comparator<Scoring> PREFERRED =
        Comparator.comparing(Scoring::isOfStudy).thenComparing(Scoring::round);
  }

  private final String task;
  private final NavigableMap<Long, Stored> rounds = new TreeMap<>();
  private final NavigableMap<Long, Double> epsilons = new TreeMap<>();
  private final Map<Long, Scoring> scoredIn = new HashMap<>();
  private final Map<Long, ManifestCopies> unfinished = new HashMap<>();
  private Map<TopicPartition, Long> positions = Map.of();
  private long heldNumbers;
  private long studyRound = -1;
  private @Nullable Long bestRound;

  HistoryIndex(String task) {
    this.task = task;
  }

  /** Takes in all that was written before the call. */
  synchronized void catchUp(Pool<TopicReader> readers) {
    positions =
        readers.use(
            reader -> {
              reader.seekToStart();
              reader.seekTo(positions);
              reader.forEach(this::add);
              return reader.positions();
            });
  }

  /** No round is best if the task has been deleted since its study's last manifest. */
  synchronized List<Row> rows(long from, long deletedThrough) {
    Long best = studyRound > deletedThrough ? bestRound : null;
    return rounds.tailMap(from, true).entrySet().stream()
        .map(
            round -> {
              Scoring scoring = scoredIn.get(round.getKey());
              Map.Entry<Long, Double> spent = epsilons.floorEntry(round.getKey());
              return new Row(
                  round.getValue(),
                  scoring == null ? null : rounds.get(scoring.round()),
                  round.getKey().equals(best),
                  spent == null ? null : spent.getValue());
            })
        .toList();
  }

  private void add(ConsumerRecord<byte[], byte[]> record) {
    long number = Records.hasKey(record, task) ? ManifestTable.roundOf(record) : -1;
    if (number < 0 || rounds.containsKey(number)) {
      return;
    }
    RoundId round = new RoundId(task, number);
    ManifestCopies copies =
        unfinished.computeIfAbsent(
            number, key -> new ManifestCopies(round, Records.position(record), Detail.ROUNDS));
    copies.add(record).ifPresent(summary -> add(round, copies.position(), summary));
  }

  private void add(RoundId round, Position position, ManifestSummary summary) {
    long number = round.number();
    long numbers = count(summary.metrics) + count(summary.scores);
    boolean fits = heldNumbers + numbers <= MAX_HELD_NUMBERS;
    heldNumbers += fits ? numbers : 0;
    unfinished.remove(number);
    rounds.put(number, new Stored(round, position, fits ? summary : null));
    if (summary.scoredRound != null) {
      scoredIn.merge(
          summary.scoredRound,
          new Scoring(summary.hasStudy, number),
          BinaryOperator.maxBy(Scoring.PREFERRED));
    }
    if (summary.epsilon != null) {
      epsilons.put(number, summary.epsilon);
    }
    if (summary.hasStudy && number > studyRound) {
      studyRound = number;
      bestRound = summary.bestRound;
    }
  }

  private static long count(Map<String, Object> metrics) {
    long count = 0;
    for (Object metric : metrics.values()) {
      count += metric instanceof List<?> list ? list.size() + 1 : 1;
    }
    return count;
  }
}

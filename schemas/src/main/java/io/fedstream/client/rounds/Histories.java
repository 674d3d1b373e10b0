package io.fedstream.client.rounds;

import io.fedstream.FedstreamException;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.HistoryEntry.Site;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.client.rounds.HistoryIndex.Row;
import io.fedstream.client.rounds.ManifestSummary.Contribution;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.lang.ref.SoftReference;
import java.time.Instant;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * Makes tasks' histories from their manifests. It holds a task's rounds while there is memory to
 * spare, and the sites of only one round at a time. Safe for many threads.
 */
public final class Histories {
  /** The rounds that had ended when it was made. */
  public interface History {
    /** Oldest first. */
    void forEach(Detail detail, Consumer<HistoryEntry> action);
  }

  private static final ManifestSummary UNSCORED = new ManifestSummary();
  private static final Site SILENT = new Site(null, null, Map.of(), null, Map.of());

  private final Pool<TopicReader> readers;
  private final Map<String, SoftReference<HistoryIndex>> indexes = new HashMap<>();

  Histories(Pool<TopicReader> readers) {
    this.readers = readers;
  }

  /** Leaves out the rounds before {@code from}. */
  public History of(TaskState state, long from) {
    HistoryIndex index = indexOf(state.getTask());
    index.catchUp(readers);
    List<Row> rows = index.rows(from, deletedThrough(state));
    return (detail, action) -> {
      try {
        readers.use(
            reader -> {
              ManifestCursor cursor = new ManifestCursor(reader, detail);
              rows.forEach(row -> action.accept(entry(row, cursor, detail)));
              return rows;
            });
      } catch (FedstreamException e) {
        if (e.code() == Code.DATA_LOSS) {
          forget(state.getTask());
        }
        throw e;
      }
    };
  }

  private synchronized HistoryIndex indexOf(String task) {
    SoftReference<HistoryIndex> known = indexes.get(task);
    HistoryIndex index = known == null ? null : known.get();
    if (index == null) {
      index = new HistoryIndex(task);
      indexes.put(task, new SoftReference<>(index));
    }
    return index;
  }

  private synchronized void forget(String task) {
    indexes.remove(task);
  }

  private static long deletedThrough(TaskState state) {
    if (state.getDeleted()) {
      return TaskStates.lastEnded(state);
    }
    return state.hasDeletedThroughRound() ? state.getDeletedThroughRound() : -1;
  }

  private static HistoryEntry entry(Row row, ManifestCursor cursor, Detail detail) {
    ManifestSummary own = cursor.read(row.own());
    ManifestSummary scoring = row.scoring() == null ? UNSCORED : cursor.read(row.scoring());
    return new HistoryEntry(
        row.own().round().number(),
        own.code,
        own.memberCount,
        own.metrics,
        scoring.scores,
        row.isBest(),
        own.trains,
        scoring.scorerCount,
        Instant.ofEpochMilli(own.closedAtMs),
        row.epsilon(),
        detail == Detail.SITES ? own.message : null,
        detail == Detail.SITES ? sites(own.members, scoring.scorers) : null);
  }

  private static Map<String, Site> sites(List<Contribution> members, List<Contribution> scorers) {
    Map<String, Site> sites = new TreeMap<>();
    for (Contribution update : members) {
      sites.put(
          update.client(),
          new Site(update.weight(), update.norm(), update.metrics(), null, Map.of()));
    }
    for (Contribution score : scorers) {
      Site site = sites.getOrDefault(score.client(), SILENT);
      sites.put(
          score.client(),
          new Site(site.weight(), site.norm(), site.metrics(), score.weight(), score.metrics()));
    }
    return Collections.unmodifiableMap(sites);
  }
}

package io.fedstream.bench;

import io.fedstream.client.Connection;
import io.fedstream.kafka.Deployment;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Start;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.HeapState;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Note;
import io.fedstream.round.spec.DefaultLimits;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.FormatVersion;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Times one lane on records that are in memory: headers, layout, finite check, fold and hand-over.
 */
public final class FoldBenchmark {
  private static final String TASK = "benchmark";

  /** A workload runs this long at least, since the system counts CPU time in hundredths. */
  private static final double MIN_SECONDS = 0.5;

  private FoldBenchmark() {}

  /**
   * Without the {@code crc32} header, since an aggregator in memory has no transport to check, and
   * with it. And the first again, with {@code reproducible}.
   */
  public static List<Figure> run(Workload workload, int runs) {
    List<LogRecord> bare = records(workload.withoutDigests());
    List<LogRecord> whole = records(workload);
    Workload ordered = workload.with(Start.newBuilder().setReproducible(true));
    List<List<Cost>> costs =
        new Turns(runs)
            .of(
                List.of(
                    () -> repeat(workload, bare),
                    () -> repeat(workload, whole),
                    () -> repeat(ordered, bare)));
    return List.of(
        Figure.of("fold", workload, Figure.FEDSTREAM, costs.get(0)),
        Figure.of("fold", workload, "fedstream with its digests", costs.get(1)),
        Figure.of("fold", workload, "reproducible", costs.get(2)));
  }

  private static Cost repeat(Workload workload, List<LogRecord> records) {
    int[] times = {0};
    Cost all =
        Cost.of(
            () -> {
              for (long start = System.nanoTime();
                  System.nanoTime() - start < MIN_SECONDS * 1e9;
                  times[0]++) {
                fold(workload, records);
              }
            });
    return new Cost(all.seconds() / times[0], all.cpuSeconds() / times[0], all.peakMegabytes());
  }

  private static void fold(Workload workload, List<LogRecord> records) {
    Accepted accepted = new Accepted();
    Lane lane =
        new Lane(
            new HeapState(),
            accepted,
            new Lane.Source(
                new NoLog(),
                RecordParser::parseUnsigned,
                Deployment.MAX_DEFAULT_CACHE_BYTES,
                Long.MAX_VALUE));
    Start start = workload.start();
    lane.handle(
        marker(
            0,
            Command.newBuilder()
                .setStart(start.toBuilder().setResolved(FormatVersion.switches(start)))));
    records.forEach(record -> lane.handle(RecordParser.parseUnsigned(record)));
    lane.handle(marker(1, Command.newBuilder().setComplete(Complete.getDefaultInstance())));
    workload.checkCount(accepted.count);
  }

  private static LaneInput marker(long number, Command.Builder command) {
    return new LaneInput.Signed(
        0,
        0,
        0,
        Marker.newBuilder()
            .setTask(TASK)
            .setRound(1)
            .setCommandOffset(number)
            .setPredecessorOffset(number - 1)
            .setCommand(command)
            .setLimits(DefaultLimits.LIMITS)
            .build());
  }

  private static List<LogRecord> records(Workload workload) {
    List<LogRecord> records = new ArrayList<>();
    for (var record : workload.records(Connection.to(""), TASK, TASK, 1)) {
      List<LogRecord.Header> headers =
          Stream.of(record.headers().toArray())
              .map(header -> new LogRecord.Header(header.key(), header.value()))
              .toList();
      records.add(new LogRecord(0, records.size() + 1, 0, record.key(), record.value(), headers));
    }
    return records;
  }

  private static final class Accepted implements Outbox {
    long count;

    @Override
    public void send(Note note) {
      count += note.getJudgement().getReceipt().getAccepted() ? 1 : 0;
    }

    @Override
    public void write(OutRecord record) {}

    @Override
    public long nowMs() {
      return 0;
    }

    @Override
    public void wakeAt(long timeMs) {}

    @Override
    public void cancelWake(long timeMs) {}
  }

  /** Every chunk stays in the lane's cache, so nothing is read again. */
  private static final class NoLog implements UpdateLog {
    @Override
    public LogRecord next(int partition, long from, long last) {
      throw new Deleted(partition, from);
    }

    @Override
    public long offsetAt(int partition, long timestampMs) {
      return Long.MAX_VALUE;
    }

    @Override
    public long startOffset(int partition) {
      return 0;
    }
  }
}

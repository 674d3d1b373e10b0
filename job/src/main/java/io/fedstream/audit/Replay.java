package io.fedstream.audit;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.proto.Code;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.round.InlineShards;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.lane.Refold;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.ledger.Ledger;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.OutputLog;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Note;
import io.fedstream.round.publish.Publisher;
import io.fedstream.round.reduce.Merge;
import io.fedstream.round.shard.Sources;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.update.LaneInput;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * Runs one ended round again through the job's own machines, in this thread and writing nothing.
 * The published manifest only says where to look. A large model is kept in a temporary file, which
 * lasts as long as the outcome.
 */
public final class Replay {
  /** The result is empty if the round aborts, and so is the state without an optimiser. */
  public record Outcome(Manifest manifest, Bytes result, Bytes state) {}

  /** What a replay reads. {@code manifests} gives those of the task's earlier rounds. */
  public record Evidence(
      UpdateLog updates,
      ResultLog results,
      LongFunction<Manifest> manifests,
      Function<byte[], Noise> noise) {}

  private static final long MAX_CACHE_BYTES = 256 << 20;
  private static final Reports REPORTS = new Reports(Encoding.PROTOBUF);

  private final Manifest published;
  private final Lane.Source source;
  private final Feedback feedback = new Feedback(new Signer(new byte[1], ""));
  private final Map<String, Machine<Note>> machines = new HashMap<>();
  private final Output output = new Output();
  private final Sources sources;
  private final InlineShards wiring;

  /** It waits until the call that gave it has returned. */
  private @Nullable Note turn;

  private final List<byte[]> manifestChunks = new ArrayList<>();
  private final List<Spool.Block> resultChunks = new ArrayList<>();
  private final List<Spool.Block> stateChunks = new ArrayList<>();
  private final Spool spool;
  private final Evidence evidence;

  private Replay(Manifest published, Evidence evidence, Lane.Source source, Spool spool) {
    this.spool = spool;
    this.evidence = evidence;
    this.published = published;
    this.source = source;
    this.sources =
        new Sources(
            evidence.updates(),
            evidence.results(),
            evidence.noise(),
            Long.MAX_VALUE,
            Runtime.getRuntime().maxMemory() / 4);
    this.wiring = new InlineShards(sources, spool, this::deliver);
  }

  /**
   * Judges the round's part of the log.
   *
   * @throws FedstreamException if its markers are not where the manifest says, or updates are gone
   * @throws UpdateLog.Deleted if markers are gone
   */
  public static Outcome of(
      Manifest published, Evidence evidence, Function<LogRecord, LaneInput> parser) {
    long cacheBytes = Math.min(MAX_CACHE_BYTES, Runtime.getRuntime().maxMemory() / 16);
    Lane.Source source =
        new Lane.Source(
            evidence.updates(),
            parser.andThen(input -> asOpening(input, published)),
            cacheBytes,
            Long.MAX_VALUE);
    Spool spool = Spool.suiting(stateBytes(published, source));
    try {
      return new Replay(published, evidence, source, spool).run();
    } catch (RuntimeException e) {
      spool.close();
      throw e;
    }
  }

  /** In an asynchronous run, the marker that closed the previous round opened this one. */
  private static LaneInput asOpening(LaneInput input, Manifest published) {
    return input instanceof LaneInput.Signed signed
            && signed.marker().hasNext()
            && signed.marker().getRound() == published.getRound() - 1
        ? signed.asOpening()
        : input;
  }

  /** By the Start in the log, which the job has held to its budget. */
  private static long stateBytes(Manifest published, Lane.Source source) {
    if (published.getLanesCount() == 0) {
      return 0;
    }
    Marker start = startMarker(published, published.getLanes(0), source);
    BigInteger ofLane = RoundSpec.of(start.getCommand().getStart()).plan().accumulatorBytes();
    return (long) (ofLane.doubleValue() * published.getLanesCount());
  }

  /** Reads the log as if this client had sent nothing. */
  public static Function<LogRecord, LaneInput> without(
      String client, Function<LogRecord, LaneInput> parser) {
    return parser.andThen(
        input ->
            input instanceof LaneInput.Update update && update.client().equals(client)
                ? new LaneInput.Stray(
                    input.partition(),
                    input.offset(),
                    input.timestampMs(),
                    Receipt.getDefaultInstance())
                : input);
  }

  private Outcome run() {
    if (published.getLanesCount() == 0) {
      throw mismatch("the manifest has no lanes");
    }
    Inheritance inheritance =
        new Inheritance(
            startMarker(published, published.getLanes(0), source), evidence.manifests(), published);
    Publisher publisher =
        new Publisher(
            wiring.newState(),
            wiring,
            new Publisher.Links(
                output, REPORTS, feedback, marker -> List.of(), partition -> 0, sources));
    inheritance.giveTo(publisher);
    machines.put(Stage.PUBLISH + published.getTask(), publisher);
    for (int partition = 0; partition < published.getLanesCount(); partition++) {
      LaneRange range = published.getLanes(partition);
      if (range.getPartition() != partition) {
        throw mismatch("the manifest lacks the lane of partition " + partition);
      }
      Marker start = startMarker(published, range, source);
      Lane lane = new Lane(wiring.newState(), wiring, source);
      inheritance.checkBase(range);
      lane.replay(
          published.getTask(),
          published.getRound(),
          widened(range, start),
          start.getPredecessorOffset());
      inheritance.giveTo(lane, partition);
      lane.wake(0);
    }
    Optional.ofNullable(turn).ifPresent(wiring::send);
    if (manifestChunks.isEmpty()) {
      throw mismatch(
          "the log does not close the round in every lane where the manifest says, or a secret that"
              + " signed its markers was not given");
    }
    byte[] bytes = Bytes.concat(manifestChunks).toArray();
    Manifest manifest = Encoding.PROTOBUF.decode(bytes, Manifest.newBuilder()).build();
    if (manifest.getCode() == Code.DATA_LOSS && published.getCode() != Code.DATA_LOSS) {
      throw gone(manifest.getMessage());
    }
    return new Outcome(manifest, Spool.join(resultChunks), Spool.join(stateChunks));
  }

  private static Marker startMarker(Manifest published, LaneRange range, Lane.Source source) {
    long offset = range.getStartOffset();
    LogRecord record = source.log().next(range.getPartition(), offset, offset);
    if (record != null
        && source.parser().apply(record) instanceof LaneInput.Signed signed
        && signed.marker().getCommand().hasStart()
        && signed.marker().getRound() == published.getRound()
        && signed.task().equals(published.getTask())) {
      return signed.marker();
    }
    throw mismatch(
        "offset "
            + offset
            + " of partition "
            + range.getPartition()
            + " is not the round's Start marker, or the secret is not the job's");
  }

  /** Looks for early updates as far back as they could count, in case the manifest omits some. */
  private LaneRange widened(LaneRange range, Marker start) {
    long oldest = Math.max(0, start.getCommandTimestampMs() - Lane.EARLY_WINDOW_MS);
    long first =
        Math.max(start.getFirstUpdateOffset(), source.log().offsetAt(range.getPartition(), oldest));
    return range.toBuilder().setFirstOffset(Math.min(first, range.getFirstOffset())).build();
  }

  static FedstreamException mismatch(String message) {
    return new FedstreamException(Code.FAILED_PRECONDITION, message);
  }

  public static FedstreamException gone(String why) {
    return new FedstreamException(Code.DATA_LOSS, "the round cannot be judged again: " + why);
  }

  private void deliver(Note note) {
    if (note.hasDataLoss()) {
      throw gone(note.getDataLoss());
    }
    Stage stage = Stage.of(note);
    if (note.getRound() == published.getRound() && stage != Stage.EXPORT) {
      machines.computeIfAbsent(stage + Stage.key(note), unused -> machine(stage)).handle(note);
    }
  }

  private Machine<Note> machine(Stage stage) {
    return switch (stage) {
      case LEDGER -> new Ledger(wiring.newState(), wiring, REPORTS, published.getLanesCount(), 1);
      case REFOLD -> new Refold(wiring.newState(), wiring, source);
      case MERGE -> new Merge(wiring.newState(), wiring);
      default -> throw new IllegalStateException(stage + " is made elsewhere");
    };
  }

  private final class Output implements OutputLog {
    @Override
    public void append(OutRecord record) {
      if (record.topic() == Topic.RESULTS) {
        if (record.headers().contains(Map.entry(Headers.TYPE, Headers.TYPE_STATE))) {
          stateChunks.add(spool.add(record.value()));
        } else if (record.headers().contains(Map.entry(Headers.TYPE, Headers.TYPE_MODEL))) {
          resultChunks.add(spool.add(record.value()));
        }
      } else if (record.topic() == Topic.MANIFESTS) {
        manifestChunks.add(record.value());
      } else if (record.topic() == Topic.COMMANDS) {
        Note note = Encoding.PROTOBUF.decode(record.value(), Note.newBuilder()).build();
        turn = note.hasWork() ? note : turn;
      }
    }

    @Override
    public Map<Topic, Position> flush() {
      Position nowhere = Position.getDefaultInstance();
      return Map.of(Topic.RESULTS, nowhere, Topic.MANIFESTS, nowhere);
    }
  }
}

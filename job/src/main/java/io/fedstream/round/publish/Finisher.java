package io.fedstream.round.publish;

import com.google.protobuf.Struct;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.Cohort;
import io.fedstream.aggregate.FinalStep;
import io.fedstream.aggregate.Gathering;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Reduced;
import io.fedstream.aggregate.RunningSums;
import io.fedstream.aggregate.Work;
import io.fedstream.aggregate.analytics.Analysis;
import io.fedstream.aggregate.analytics.UnfitColumns;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.format.Format;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.round.lane.MemberReader;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.ledger.MetricMeans;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.proto.Peak;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Chunk;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Works out a closed round's result, in steps, and completes its manifest. None of it is saved:
 * after a restore it starts again, and gets the same.
 */
final class Finisher implements AutoCloseable {
  /**
   * Where it keeps what it works on. On the heap, a robust rule reads its members several times.
   */
  enum Storage {
    ANY,
    HEAP
  }

  enum Progress {
    DONE(1),
    UNDER_WAY(1),
    WAITING_FOR_TURN(50),
    /** The temporary file failed, which says nothing about the log. It has to begin again. */
    NO_SPACE(2_000);

    private final long pauseMs;

    Progress(long pauseMs) {
      this.pauseMs = pauseMs;
    }

    long pauseMs() {
      return pauseMs;
    }
  }

  /** Keys what a round without noise draws by chance, which anyone may then repeat. */
  private static final byte[] PUBLIC_KEY = {0};

  /** Several rounds may be finishing in one process. */
  private static final int HEAP_SHARES = 2;

  private final Manifest.Builder manifest;
  private final RoundSpec spec;
  private final Sources sources;
  private final Map<String, UpdateDetails> details;
  private final Spool spool;
  private final long fileBytes;
  private final long comparedAtOnce;
  private final Peak peak;
  private final Work work = new Work();
  private final List<Receipt> rejections = new ArrayList<>();
  private final Map<String, Tensor> result = new HashMap<>();
  private Map<String, Tensor> state = Map.of();
  private Map<String, String> baseMetadata = Map.of();
  private boolean hasTurn;
  private BiConsumer<Integer, MemberReader.Contents> addMember = (index, contents) -> {};

  /**
   * @param details by client, if the round gathers
   * @param merged gives what the lanes folded, if it does not
   */
  Finisher(
      Manifest.Builder manifest,
      TaskState task,
      Map<String, UpdateDetails> details,
      Function<Plan, Reduced> merged,
      Peak peak,
      Sources sources,
      Storage storage) {
    this.peak = peak;
    this.manifest = manifest;
    this.spec = RoundSpec.of(manifest.getStart());
    this.sources = sources;
    this.details = details;
    Recipe recipe = spec.aggregation().recipe().orElse(null);
    double room =
        recipe == null
            ? spec.plan().accumulatorBytes().doubleValue()
            : recipe.room(manifest.getMembersCount());
    long heap = Runtime.getRuntime().maxMemory();
    boolean staysOnHeap =
        storage == Storage.HEAP
            && (recipe == null
                    ? room
                    : recipe.leastRoom()
                        + Math.min(recipe.comparedBytes(1), Gathering.Room.LEAST_BYTES_EACH)
                            * manifest.getMembersCount())
                < heap / 3.0;
    this.spool = staysOnHeap ? Spool.onHeap() : Spool.suiting((long) (HEAP_SHARES * room));
    this.comparedAtOnce = staysOnHeap ? heap / 8 : Long.MAX_VALUE;
    this.fileBytes = spool.usesFile() || staysOnHeap ? (long) room : 0;
    manifest.addAllKeptTensors(spec.keptTensors());
    work.then(
        0,
        () -> {
          if (recipe != null) {
            follow(recipe, task, merged);
          } else if (spec.aggregation().analysis().isPresent()) {
            analyse(spec.aggregation().analysis().orElseThrow());
          } else {
            take(merged.apply(spec.plan()));
          }
        });
  }

  Manifest.Builder manifest() {
    return manifest;
  }

  /** Of members that turned out not to count. */
  List<Receipt> rejections() {
    return rejections;
  }

  /** If the round has to abort, the manifest says so once it is done. */
  Progress advance() {
    if (manifest.getCode() != Code.OK) {
      return Progress.DONE;
    }
    hasTurn = hasTurn || TemporarySpace.take(fileBytes, manifest.getLimits().getComparedBytes());
    if (!hasTurn) {
      return Progress.WAITING_FOR_TURN;
    }
    try {
      return work.run(sources.stepBytes()) ? Progress.DONE : Progress.UNDER_WAY;
    } catch (UpdateLog.Deleted e) {
      manifest.setCode(Code.DATA_LOSS).setMessage(e.getMessage());
    } catch (Spool.Failure e) {
      System.getLogger(Finisher.class.getName())
          .log(
              System.Logger.Level.WARNING,
              Holds.round(manifest.getTask(), manifest.getRound())
                  + " begins again: "
                  + e.getMessage());
      return Progress.NO_SPACE;
    } catch (FedstreamException e) {
      manifest.setCode(e.code()).setMessage(e.getMessage());
    }
    return Progress.DONE;
  }

  Format format() {
    return spec.outputFormat();
  }

  Map<String, Tensor> result() {
    return spec.declarations().result(result);
  }

  Map<String, String> metadata() {
    Map<String, String> given = manifest.getStart().getMetadataMap();
    return given.isEmpty() ? baseMetadata : given;
  }

  /** Empty if the rule has none. */
  Map<String, Tensor> state() {
    return state;
  }

  void reject(List<Receipt> receipts) {
    if (!receipts.isEmpty()) {
      rejections.addAll(receipts);
      Members.reject(manifest, receipts);
      Members.shortfall(spec, manifest.getMembersList())
          .ifPresent(why -> manifest.setCode(Code.FAILED_PRECONDITION).setMessage(why));
    }
  }

  @Override
  public void close() {
    if (hasTurn) {
      hasTurn = false;
      TemporarySpace.giveBack(fileBytes);
    }
    spool.close();
  }

  private void follow(Recipe recipe, TaskState task, Function<Plan, Reduced> merged) {
    StartingPoint start = new StartingPoint(manifest, spec, task, sources.results(), spool);
    start.load(work);
    Consumer<Reduced> finish =
        reduced -> {
          if (!recipe.needsBase()) {
            take(reduced);
            return;
          }
          FinalStep step =
              new FinalStep(
                  recipe,
                  new FinalStep.Inputs(
                      manifest.getRound(),
                      start.base(),
                      start.state(),
                      noise(),
                      manifest.getMembersCount()),
                  spool);
          step.run(reduced, work);
          work.then(
              0,
              () -> {
                take(step.result());
                state = step.state();
                manifest.addAllSaturatedTensors(step.saturated());
              });
        };
    work.then(
        0,
        () -> {
          baseMetadata = start.metadata();
          if (spec.gathers()) {
            gather(recipe, start.base(), finish);
          } else {
            finish.accept(merged.apply(spec.plan()));
          }
        });
  }

  private void gather(Recipe recipe, Map<String, Tensor> base, Consumer<Reduced> finish) {
    long needed = (long) recipe.comparedBytes(manifest.getMembersCount());
    long limit = manifest.getLimits().getComparedBytes();
    if (limit > 0 && needed > limit) {
      throw new FedstreamException(
          Code.RESOURCE_EXHAUSTED,
          "the rule compares "
              + needed
              + " bytes of updates in a temporary file, and the limit is "
              + limit);
    }
    Cohort cohort =
        new Cohort(
            recipe,
            base,
            manifest.getMembersCount(),
            spool,
            new Gathering.Room(comparedAtOnce, this::addAllAgain));
    addMember =
        (index, contents) -> {
          Member member = manifest.getMembers(index);
          double discount =
              spec.staleness() == null
                  ? 1
                  : spec.staleness().discount(manifest.getRound(), member.getBase());
          double norm =
              cohort.add(
                  member.getClient(),
                  contents.dense(),
                  member.getWeight(),
                  discount,
                  detailsOf(member).getOrigin().getLoss());
          if (recipe.clips() && !recipe.isNoisy()) {
            manifest.setMembers(index, member.toBuilder().setNorm(norm));
          }
        };
    readMembers(work, addMember);
    work.then(
        0,
        () ->
            cohort.finish(
                work,
                reduced -> {
                  manifest.addAllSelected(cohort.selected());
                  averageMetrics();
                  finish.accept(reduced);
                }));
  }

  private void addAllAgain() {
    Work again = new Work();
    readMembers(again, addMember);
    again.run(Long.MAX_VALUE);
  }

  private void analyse(Analysis analysis) {
    Analysis.Run run = analysis.begin(noise());
    RunningSums sums = new RunningSums(spec.plan(), spool);
    List<Receipt> overLimit = new ArrayList<>();
    readMembers(
        work,
        (index, contents) -> {
          Member member = manifest.getMembers(index);
          try {
            run.add(contents.columns());
          } catch (UnfitColumns e) {
            overLimit.add(
                Members.rejection(manifest, member, e.reason(), e.code(), e.getMessage()));
            return;
          }
          double[] own = Members.weights(member);
          double[] weights =
              spec.plan().outputs().stream()
                  .mapToDouble(
                      output -> output.weight() == Plan.UNWEIGHTED ? 1 : own[output.weight()])
                  .toArray();
          sums.add(
              new Gathering.Update(
                  member.getClient(), contents.dense().toArray(Bytes[]::new), weights, weights));
        });
    work.then(
        0,
        () ->
            sums.finish(
                work,
                dense -> {
                  reject(overLimit);
                  averageMetrics();
                  take(dense);
                  Analysis.Outcome outcome = run.finish();
                  result.putAll(outcome.tensors());
                  manifest.addAllWrappedTensors(outcome.wrapped());
                }));
  }

  private void readMembers(Work work, BiConsumer<Integer, MemberReader.Contents> reader) {
    MemberReader members = new MemberReader(spec, sources.updates());
    long bytesEach =
        Math.max(
            Chunk.BYTES / 16, spec.plan().inputs().stream().mapToLong(TensorSpec::byteSize).sum());
    work.thenEach(
        manifest.getMembersCount(),
        bytesEach,
        index -> {
          Member member = manifest.getMembers(index);
          if (member.getWeight() > 0) {
            members.read(
                member, detailsOf(member).getOrigin(), contents -> reader.accept(index, contents));
          }
        });
  }

  private void averageMetrics() {
    Set<String> selected = Set.copyOf(manifest.getSelectedList());
    Struct metrics =
        MetricMeans.of(
            manifest.getMembersList().stream()
                .filter(member -> selected.isEmpty() || selected.contains(member.getClient()))
                .sorted(Comparator.comparing(Member::getClient))
                .map(
                    member ->
                        new MetricMeans.Weighted(
                            detailsOf(member).getMetrics(), member.getWeight()))
                .toList());
    if (metrics.getFieldsCount() > 0) {
      manifest.setMetrics(metrics);
    }
  }

  private UpdateDetails detailsOf(Member member) {
    return Objects.requireNonNull(details.get(member.getClient()));
  }

  /** A replay draws the same. Another round, Start or membership never does. */
  private Noise noise() {
    byte[] context =
        Manifest.newBuilder()
            .setTask(manifest.getTask())
            .setRound(manifest.getRound())
            .setMessage(RoundSpec.digest(manifest.getStart()))
            .setStartedAtMs(manifest.getStartedAtMs())
            .setClosedAtMs(manifest.getClosedAtMs())
            .setBaseSha256(manifest.getBaseSha256())
            .addAllMembers(manifest.getMembersList())
            .build()
            .toByteArray();
    return spec.isNoisy() ? sources.noise().apply(context) : Noise.of(PUBLIC_KEY, context);
  }

  private String suspect() {
    return peak.getClient().isEmpty()
        ? ""
        : ": client "
            + Text.quote(peak.getClient())
            + " sent the largest value, "
            + peak.getValue()
            + " in "
            + Text.quote(peak.getTensor());
  }

  /** An infinity in a model is as ruinous as a NaN, so none is published. */
  private void take(Reduced reduced) {
    List<String> names = List.copyOf(reduced.tensors().keySet());
    result.putAll(reduced.tensors());
    for (int output : reduced.overflowed()) {
      DType dtype = Objects.requireNonNull(result.get(names.get(output))).dtype();
      if (dtype.isFloat()) {
        String advice = dtype == DType.FLOAT64 ? "" : "; outputDtype can widen it";
        throw new FedstreamException(
            Code.OUT_OF_RANGE,
            "tensor " + Text.quote(names.get(output)) + " overflows " + dtype + suspect() + advice);
      }
      manifest.addWrappedTensors(names.get(output));
    }
  }
}

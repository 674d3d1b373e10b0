package io.fedstream.round.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.audit.Replay;
import io.fedstream.audit.TrustedMarkers;
import io.fedstream.format.Formats;
import io.fedstream.proto.Event;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Manifest;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.proto.Hold;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.spec.DefaultLimits;
import io.fedstream.round.update.RecordParser;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.UnaryOperator;

/** A broker and a job in memory, with a coordinator's and a client's ways to write to them. */
public final class Rig {
  public static final String TASK = "t";
  public static final String COMPLETE = "'complete': {}";
  public static final String ABORT = "'abort': {}";
  public static final String STATUS = "'status': {}";

  private final MemoryBroker broker;
  private final MemoryUpdateLog log;
  private final MemoryUpdateLog results;
  private final Seams seams;
  private final Watcher watcher;
  private Settings settings;
  private Pipeline job;

  public Rig(int lanes) {
    this(lanes, Settings.ROOMY);
  }

  public Rig(int lanes, Settings settings) {
    this(lanes, settings, Seams.NONE, Watcher.NONE);
  }

  public Rig(int lanes, Settings settings, Seams seams, Watcher watcher) {
    this.seams = seams;
    this.watcher = watcher;
    this.broker = new MemoryBroker(lanes);
    this.log = new MemoryUpdateLog(broker);
    this.results = new MemoryUpdateLog(broker, Topic.RESULTS);
    this.settings = settings;
    this.job = startJob(Snapshot.NONE);
    broker.watch(watcher);
  }

  public MemoryBroker broker() {
    return broker;
  }

  public MemoryUpdateLog log() {
    return log;
  }

  public MemoryUpdateLog results() {
    return results;
  }

  public Outputs out() {
    return new Outputs(broker, TASK);
  }

  /** Writes a JSON command. {@code kind} is its last field, with single quotes for double ones. */
  public LogRecord command(String task, long round, String kind) {
    String json = "{'task': '" + task + "', 'round': " + round + ", " + kind + "}";
    return broker.append(
        Topic.COMMANDS,
        0,
        task.getBytes(UTF_8),
        json.replace('\'', '"').getBytes(UTF_8),
        List.of(MemoryBroker.header(Headers.CONTENT_TYPE, Encoding.JSON.contentType())));
  }

  public LogRecord command(long round, String kind) {
    return command(TASK, round, kind);
  }

  /** Writes a command, runs the job, and returns the answer. */
  public Event ask(long round, String kind) {
    return answer(command(round, kind));
  }

  public Event answer(LogRecord command) {
    run();
    return out().answer(command).orElseThrow(() -> new AssertionError("no answer came"));
  }

  /** Logs the default limits with this change, as submitting the job does. */
  public void limit(UnaryOperator<Limits.Builder> change) {
    submit(FormatVersion.CURRENT, change);
  }

  /** Logs the settings of a job that writes this format. */
  public void submit(int version, UnaryOperator<Limits.Builder> change) {
    LoggedSettings logged =
        LoggedSettings.newBuilder()
            .setVersion(version)
            .setLimits(change.apply(DefaultLimits.LIMITS.toBuilder()))
            .setPartitions(broker.lanes())
            .setNoiseFingerprint("any")
            .build();
    broker.append(Settings.settingsSigner().sign(Topic.COMMANDS, 0, "", logged));
  }

  /** Logs that the job has a noise secret. */
  public void allowNoise() {
    limit(UnaryOperator.identity());
  }

  /** Uploads a base in two chunks, and returns its digest. */
  public String putModel(Map<String, Tensor> model) {
    byte[] file = Formats.SAFETENSORS.toBytes(model);
    String sha256 = Sha256.of(file);
    for (Draft chunk :
        new Draft(
                TASK,
                0,
                file,
                // Sorted, since the order of Map.of differs from one JVM to the next.
                new TreeMap<>(
                    Map.of(
                        Headers.TASK,
                        TASK,
                        Headers.TYPE,
                        Headers.TYPE_BASE,
                        Headers.SHA256,
                        sha256)))
            .chunks("base", 2)) {
      broker.append(Topic.RESULTS, 0, chunk.key(), chunk.value(), chunk.recordHeaders());
    }
    return sha256;
  }

  /** What {@code verify} reads. */
  public static Replay.Evidence evidence(MemoryBroker broker, String task) {
    return new Replay.Evidence(
        new MemoryUpdateLog(broker),
        new MemoryUpdateLog(broker, Topic.RESULTS),
        new Outputs(broker, task)::manifest,
        Settings::noise);
  }

  /** Fails unless a replay of the round gives its manifest, with the secret and without. */
  public void assertVerifies(long round) {
    Manifest published = out().manifest(round);
    Replay.Evidence evidence = evidence(broker, TASK);
    assertThat(
            Replay.of(published, evidence, new RecordParser(Settings.markers(), 0)::parse)
                .manifest())
        .isEqualTo(published);
    assertThat(Replay.of(published, evidence, new TrustedMarkers(published, log)).manifest())
        .isEqualTo(published);
  }

  public LogRecord send(Draft update) {
    return broker.append(
        Topic.UPDATES, update.partition(), update.key(), update.value(), update.recordHeaders());
  }

  /** Returns the last record. */
  public LogRecord send(List<Draft> chunks) {
    return chunks.stream().map(this::send).toList().get(chunks.size() - 1);
  }

  /** Steps until nothing is left to do. */
  public void run() {
    runExcept();
  }

  /** Steps until only steps are left whose names contain one of these. */
  public void runExcept(String... held) {
    for (Optional<Step> step = next(held); step.isPresent(); step = next(held)) {
      step.get().action().run();
    }
  }

  /** Takes up to this many random steps. Returns whether there may be more to take. */
  public boolean step(Random random, int count) {
    for (int i = 0; i < count; i++) {
      List<Step> steps = job.steps();
      if (steps.isEmpty()) {
        return false;
      }
      steps.get(random.nextInt(steps.size())).action().run();
    }
    return true;
  }

  /** Takes the first step whose name contains this. */
  public void step(String name) {
    job.steps().stream()
        .filter(step -> step.name().contains(name))
        .findFirst()
        .orElseThrow(() -> new AssertionError("no step is named " + name))
        .action()
        .run();
  }

  /** Everything that could happen next. Taking one step voids the others. */
  public List<Step> steps() {
    return job.steps();
  }

  /** Whether a snapshot would now be one that an aligned checkpoint can give. */
  public boolean hasNothingInFlight() {
    return job.hasNothingInFlight();
  }

  /** Deletes the updates that a checkpoint taken now would not need. Returns how many offsets. */
  public long prune() {
    long deleted = 0;
    for (Hold hold : job.firstToKeep()) {
      if (hold.getTopic().equals(Topic.UPDATES.name())) {
        MemoryPartition partition = broker.updates(hold.getPartition());
        deleted += Math.max(0, hold.getOffset() - partition.startOffset());
        partition.deleteBefore(hold.getOffset());
      }
    }
    return deleted;
  }

  public Snapshot snapshot() {
    return job.snapshot();
  }

  /** Replaces every machine by a fresh one. The broker keeps all that was written. */
  public void restore(Snapshot snapshot) {
    restore(snapshot, settings);
  }

  public void restore(Snapshot snapshot, Settings newSettings) {
    settings = newSettings;
    job = startJob(snapshot);
  }

  /** Fails unless only the few numbers are left that outlive a task's rounds. */
  public void assertNoRoundIsHeld() {
    Snapshot snapshot = snapshot();
    assertThat(snapshot.stateBytes().keySet())
        .isSubsetOf(
            "sequencer/limits",
            "sequencer/usage",
            "sequencer/equipment",
            "sequencer/tasks",
            "sequencer/kept-settings",
            "lane/lane",
            "publish/task",
            "publish/statuses");
    // A lane keeps a timer for a task that never started.
    assertThat(snapshot.timers() - snapshot.operator("lane").timers().size()).as("timers").isZero();
  }

  private Pipeline startJob(Snapshot origin) {
    Pipeline started = new Pipeline(broker, log, results, settings, origin, seams);
    started.watch(watcher);
    return started;
  }

  private Optional<Step> next(String[] held) {
    return job.steps().stream()
        .filter(step -> List.of(held).stream().noneMatch(step.name()::contains))
        .findFirst();
  }
}

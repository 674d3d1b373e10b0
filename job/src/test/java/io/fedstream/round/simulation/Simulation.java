package io.fedstream.round.simulation;

import io.fedstream.round.harness.MemoryUpdateLog;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Seams;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.harness.Step;
import io.fedstream.round.harness.Watcher;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.simulation.Coverage.Situation;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;

/**
 * Runs the job over one {@link History}. The seed decides every write, the order of the job's
 * steps, the clock and the crashes, and the {@link Referee} reads the log after each step.
 */
final class Simulation implements Watcher {
  private static final int MAX_STEPS = 100_000;
  private static final Settings TINY_CACHE = new Settings(250, 5000, Encoding.PROTOBUF);
  private static final List<Settings> SETTINGS =
      List.of(Settings.ROOMY, Settings.TIGHT, TINY_CACHE);

  private final long seed;
  private final RandomGenerator random;
  private final Coverage coverage;
  private final Rig rig;
  private final Model model;
  private final Endings endings;
  private final Referee referee;
  private final StateBounds bounds;
  private final History history;
  private final Trace trace = new Trace();
  private final Queue<Trace.Appended> unread = new ArrayDeque<>();
  private final List<Snapshot> checkpoints = new ArrayList<>();
  private final int pauseOdds;
  private final boolean prunes;
  private boolean hasPruned;
  private int slowness;
  private int steps;
  private int expiryChecks;
  private int writesUntilSequencerRuns;

  Simulation(long seed, Seams seams, Coverage coverage) {
    this.seed = seed;
    this.random = new SplittableRandom(seed);
    this.coverage = coverage;
    this.pauseOdds = oneIn(5) ? 5 : 200;
    this.prunes = seed % 4 == 0;
    this.slowness = random.nextInt();
    this.writesUntilSequencerRuns = oneIn(pauseOdds / 2) ? random.nextInt(30) : 0;
    int lanes = random.nextInt(1, 5);
    int clients = oneIn(8) ? 12 : random.nextInt(2, 7);
    this.model = new Model(lanes, coverage);
    this.endings = new Endings(model, coverage);
    this.referee = new Referee(model, endings, coverage);
    this.bounds = new StateBounds(clients, lanes);
    this.rig = new Rig(lanes, settings(), seams, this);
    this.history = new History(rig, model, clients, random);
    trace.add(lanes + " partition(s)");
  }

  /** Throws {@link Promise.Broken} with the seed and all that happened. */
  void run() {
    try {
      play();
      finish();
      coverage.count(Situation.HISTORY);
    } catch (Promise.Broken e) {
      throw e.with(
          "Seed %d. Repeat it with -Dtest=SimulationTest -Dsimulation.seed=%d -Dsimulation.histories=1%n%s"
              .formatted(seed, seed, trace));
    } catch (RuntimeException | AssertionError e) {
      throw new AssertionError("the simulation itself failed at seed " + seed + "\n" + trace, e);
    }
  }

  Trace trace() {
    return trace;
  }

  @Override
  public void appended(Topic topic, LogRecord record) {
    Trace.Appended appended = new Trace.Appended(topic, record);
    trace.add(appended);
    unread.add(appended);
    if (topic == Topic.COMMANDS) {
      bounds.countCommand();
    } else if (topic == Topic.UPDATES) {
      bounds.countUpdate();
    }
  }

  @Override
  public void stored(String operator, String table, int entries, int bytes) {
    bounds.check(operator, table, entries, bytes);
    if (table.equals("order")) {
      coverage.count(Situation.REFOLD);
    }
  }

  @Override
  public void cleared(String operator, String table) {
    if (operator.equals("lane") && table.equals("lane")) {
      coverage.count(Situation.LANE_FORGOTTEN);
    }
  }

  private void play() {
    int pace = 2 << random.nextInt(5);
    for (Runnable write : history.draw()) {
      write.run();
      writesUntilSequencerRuns--;
      readLog();
      passTime();
      work(random.nextInt(pace));
      disturb();
    }
    writesUntilSequencerRuns = 0;
    // A slow job has most of its work still before it, and must meet crashes there too.
    while (work(random.nextInt(1, 20)) && steps < 200) {
      passTime();
      disturb();
    }
  }

  private void finish() {
    settle();
    referee.checkTriggersFired();
    model.rounds().stream().filter(RoundModel::isOpen).toList().forEach(history::complete);
    readLog();
    settle();
    if (oneIn(8)) {
      crash();
      settle();
    }
    referee.checkNothingIsOwed(hasPruned);
    blame(Promise.SMALL_STATE, rig::assertNoRoundIsHeld);
    if (oneIn(5) && !hasPruned) {
      stopFailures();
      blame(Promise.SAME_BYTES, () -> endings.audit(rig.broker()));
    }
  }

  /** Runs until the job is idle, however long one waits. */
  private void settle() {
    work(Integer.MAX_VALUE);
    int before;
    do {
      before = steps - expiryChecks;
      rig.broker().advance(Duration.ofDays(1).toMillis());
      work(Integer.MAX_VALUE);
    } while (steps - expiryChecks > before);
  }

  /** Many records share a timestamp, and a pause may let early updates and lanes expire. */
  private void passTime() {
    if (oneIn(pauseOdds)) {
      rig.broker().advance(random.nextLong(Duration.ofMinutes(oneIn(2) ? 15 : 150).toMillis()));
    } else if (oneIn(3)) {
      rig.broker().advance(random.nextInt(200));
    }
  }

  private void disturb() {
    switch (random.nextInt(100)) {
      case 0, 1, 2, 3, 4, 5, 6 -> checkpoint();
      case 7 -> checkpoints.add(snapshot("snapshot with records in flight"));
      case 8, 9 -> crash();
      case 10 -> rig.log().failAfter(random.nextInt(6));
      case 23 -> rig.results().failAfter(random.nextInt(6));
      case 11 -> rig.broker().failAfter(random.nextInt(20));
      case 12, 13, 14 -> rig.broker().updates(random.nextInt(rig.broker().lanes())).skip(1);
      case 15, 16, 17, 18, 19, 20, 21, 22 -> slowness = oneIn(3) ? 0 : random.nextInt();
      case 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35 -> pruneIfWanted();
      default -> {}
    }
  }

  private void stopFailures() {
    rig.log().failAfter(-1);
    rig.results().failAfter(-1);
    rig.broker().failAfter(-1);
  }

  /** As with aligned barriers, all that was read has been handled, and all writes are flushed. */
  private void checkpoint() {
    while (!rig.hasNothingInFlight()) {
      List<Step> possible = rig.steps();
      possible.removeIf(Step::readsTopic);
      take(possible);
    }
    checkpoints.add(snapshot("checkpoint"));
  }

  /**
   * The job reports nothing until it has caught up with the topics. Work in steps may be under way.
   */
  private void pruneIfWanted() {
    if (!prunes || writesUntilSequencerRuns > 0) {
      return;
    }
    for (List<Step> possible = stepsButTimers(); !possible.isEmpty(); possible = stepsButTimers()) {
      take(possible);
    }
    if (rig.prune() > 0) {
      hasPruned = true;
      checkpoints.clear();
      checkpoints.add(snapshot("pruning, at checkpoint"));
      coverage.count(Situation.PRUNED);
    }
  }

  private List<Step> stepsButTimers() {
    return rig.steps().stream().filter(step -> !step.name().startsWith("wake ")).toList();
  }

  private Snapshot snapshot(String kind) {
    trace.add(kind + " " + checkpoints.size());
    return rig.snapshot();
  }

  /**
   * The job dies between two steps. All its operators are connected, so Flink restores them all.
   */
  private void crash() {
    rig.restore(olderSnapshot(), settings());
  }

  private Snapshot olderSnapshot() {
    int newest = checkpoints.size() - 1;
    int number = oneIn(2) ? newest : random.nextInt(hasPruned ? 0 : -1, newest + 1);
    if (number < 0) {
      trace.add("crash, back to nothing");
      coverage.count(Situation.RESTORED_NOTHING);
      return Snapshot.NONE;
    }
    trace.add("crash, back to " + number);
    coverage.count(number == newest ? Situation.RESTORED_NEWEST : Situation.RESTORED_OLDER);
    return checkpoints.get(number);
  }

  /** Returns false if the job ran out of steps first. */
  private boolean work(int count) {
    for (int i = 0; i < count; i++) {
      List<Step> possible = rig.steps();
      if (writesUntilSequencerRuns > 0) {
        possible.removeIf(step -> step.name().equals("read commands"));
      }
      if (possible.isEmpty()) {
        return false;
      }
      take(possible);
    }
    return true;
  }

  /** The lane of a task that never starts does so for as long as its partition is quiet. */
  private boolean checksExpiry(Step step) {
    String name = step.name();
    return name.startsWith("wake lane") && !model.hasStarted(name.substring(name.indexOf('/') + 1));
  }

  private void take(List<Step> possible) {
    Promise.LIVENESS.require(++steps < MAX_STEPS, "the job never comes to rest");
    Step step = possible.get(random.nextInt(possible.size()));
    for (int tries = 0; tries < 8 && isSlow(step); tries++) {
      step = possible.get(random.nextInt(possible.size()));
    }
    expiryChecks += checksExpiry(step) ? 1 : 0;
    trace.add(step.name());
    coverage.count(Situation.STEP);
    try {
      step.action().run();
    } catch (MemoryUpdateLog.Unreachable e) {
      coverage.count(Situation.CRASH_WITHIN_STEP);
      coverage.countIf(
          Arrays.stream(e.getStackTrace())
              .anyMatch(at -> at.getClassName().endsWith(".ShardMachine")),
          Situation.FAILED_READ_WHILE_FINISHING);
      rig.restore(olderSnapshot(), settings());
    } catch (RuntimeException e) {
      throw Promise.WHOLE.brokenBy(e);
    }
    readLog();
  }

  /** For a while, a quarter of the channels and sources fall far behind the rest. */
  private boolean isSlow(Step step) {
    return (step.name().hashCode() * slowness) >>> 30 == 1;
  }

  private void readLog() {
    for (Trace.Appended next = unread.poll(); next != null; next = unread.poll()) {
      referee.read(next.topic(), next.record());
    }
  }

  private static void blame(Promise promise, Runnable check) {
    try {
      check.run();
    } catch (Promise.Broken e) {
      throw e;
    } catch (RuntimeException | AssertionError e) {
      throw promise.brokenBy(e);
    }
  }

  private Settings settings() {
    return SETTINGS.get(random.nextInt(SETTINGS.size()));
  }

  private boolean oneIn(int odds) {
    return random.nextInt(odds) == 0;
  }
}

package io.fedstream.round.harness;

import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Note;
import java.util.Comparator;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.function.BiFunction;

/** One machine with the state and timers of all its keys, as a Flink operator has them. */
final class Operator<I> implements Outbox {
  record Timer(long timeMs, String key) {}

  /** What a checkpoint holds of an operator. */
  record Saved(MemoryState state, List<Timer> timers) {}

  private final String name;
  private final MemoryBroker clock;
  private final Channels channels;
  private final MemoryState state;
  private final SortedSet<Timer> timers =
      new TreeSet<>(Comparator.comparingLong(Timer::timeMs).thenComparing(Timer::key));
  private final Machine<I> machine;
  private String currentKey = "";

  Operator(
      String name,
      Saved saved,
      MemoryBroker clock,
      Channels channels,
      BiFunction<StateStore, Outbox, Machine<I>> factory) {
    this.name = name;
    this.clock = clock;
    this.channels = channels;
    this.state = saved.state().copy();
    this.timers.addAll(saved.timers());
    this.machine = factory.apply(state, this);
    if (machine instanceof Measured.FromState measured) {
      for (String key : state.keysWith(measured.countedCell())) {
        select(key);
        measured.recount();
      }
    }
  }

  void watch(Watcher watcher) {
    state.watch(name, watcher);
  }

  Saved save() {
    return new Saved(state.copy(), List.copyOf(timers));
  }

  void reportHolds(Holds holds) {
    if (machine instanceof Holding holding) {
      for (String key : state.keysWith(holding.holdingCell())) {
        select(key);
        holding.beforeCheckpoint(holds);
      }
    }
  }

  void handle(String key, I input) {
    select(key);
    machine.handle(input);
  }

  /** A timer for the next millisecond is due, so that a machine that gives way needs no clock. */
  void addSteps(List<Step> steps) {
    if (!timers.isEmpty() && timers.first().timeMs() <= nowMs() + 1) {
      Timer timer = timers.first();
      steps.add(new Step("wake " + name + " " + timer.key(), () -> fire(timer)));
    }
  }

  private void fire(Timer timer) {
    timers.remove(timer);
    select(timer.key());
    machine.wake(timer.timeMs());
  }

  private void select(String key) {
    currentKey = key;
    state.select(key);
  }

  @Override
  public void send(Note note) {
    channels.send(name + " " + currentKey, note);
  }

  @Override
  public void write(OutRecord record) {
    channels.write(name + " " + currentKey, record);
  }

  @Override
  public long nowMs() {
    return clock.nowMs();
  }

  @Override
  public void wakeAt(long timeMs) {
    timers.add(new Timer(timeMs, currentKey));
  }

  @Override
  public void cancelWake(long timeMs) {
    timers.remove(new Timer(timeMs, currentKey));
  }
}

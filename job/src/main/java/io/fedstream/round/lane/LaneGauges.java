package io.fedstream.round.lane;

import io.fedstream.round.machine.Metric;
import io.fedstream.round.proto.LaneState;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ToLongFunction;

/** What the lanes of one subtask hold for work that may have been abandoned. */
final class LaneGauges {
  private record Total(String name, ToLongFunction<LaneState> part, AtomicLong value) {
    Total(String name, ToLongFunction<LaneState> part) {
      this(name, part, new AtomicLong());
    }
  }

  private final List<Total> totals =
      List.of(
          new Total("heldUploads", lane -> lane.getOpen().getUnfinishedUploads()),
          new Total("lanesWithEarlyUpdates", lane -> lane.hasEarly() ? 1 : 0));

  /** A lane with no state is the default instance. */
  void change(LaneState before, LaneState after) {
    for (Total total : totals) {
      long change = total.part().applyAsLong(after) - total.part().applyAsLong(before);
      if (change != 0) {
        total.value().addAndGet(change);
      }
    }
  }

  List<Metric> gauges() {
    return totals.stream().map(total -> Metric.gauge(total.name(), total.value()::get)).toList();
  }
}

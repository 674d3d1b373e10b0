package io.fedstream.round.harness;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/** A checkpoint: encoded state, timers, read positions and what is in flight. It never changes. */
public final class Snapshot {
  /** That of a job which has never run. */
  public static final Snapshot NONE = new Snapshot(Map.of(), Map.of(), new Channels());

  private final Map<String, Operator.Saved> operators;
  private final Map<String, Long> positions;
  private final Channels channels;

  Snapshot(Map<String, Operator.Saved> operators, Map<String, Long> positions, Channels channels) {
    this.operators = Map.copyOf(operators);
    this.positions = Map.copyOf(positions);
    this.channels = channels.copy();
  }

  Operator.Saved operator(String name) {
    return operators.getOrDefault(
        name, new Operator.Saved(new MemoryState(new Random(0)), List.of()));
  }

  Map<String, Long> positions() {
    return positions;
  }

  Channels channels() {
    return channels.copy();
  }

  /** The bytes of each state that is not empty, by a name such as {@code lane/sums}. */
  public Map<String, Long> stateBytes() {
    Map<String, Long> bytes = new TreeMap<>();
    operators.forEach(
        (operator, saved) ->
            saved.state().bytesByName().forEach((name, n) -> bytes.put(operator + "/" + name, n)));
    return bytes;
  }

  public int timers() {
    return operators.values().stream().mapToInt(saved -> saved.timers().size()).sum();
  }
}

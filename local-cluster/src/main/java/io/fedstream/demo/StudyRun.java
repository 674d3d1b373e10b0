package io.fedstream.demo;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.util.Durations;
import io.fedstream.FedstreamException;
import io.fedstream.client.Client;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.client.Round;
import io.fedstream.client.Turn;
import io.fedstream.demo.Device.Fault;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Start;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A study: one Start, after which the job opens each round. Each device has a loop of its own. They
 * take their turns one after another, so that a seed repeats a run.
 */
record StudyRun(
    Coordinator coordinator,
    Function<String, Client> sites,
    String task,
    Supplier<List<Device>> nextDevices,
    Narrator narrator,
    BiConsumer<Device, Network> onSent) {
  /** If the demo is stopped, a shared cluster still ends its study, after three such rounds. */
  private static final long DEADLINE_SECONDS = 600;

  /** The goal closes the round, and what these do wrong should still be part of it. */
  private static final Comparator<Device> FAULTY_FIRST =
      Comparator.comparing(
          device -> device.fault() != Fault.SENDS_NAN && device.fault() != Fault.SENDS_TWICE);

  /** Returns the last result. */
  Result train(Start.Builder start, int rounds, BiConsumer<Manifest, Network> report) {
    List<Device> devices = nextDevices.get();
    long goal = devices.stream().filter(device -> device.fault() != Fault.SENDS_NAN).count();
    start
        .setGoal(goal)
        .setDeadline(Durations.fromSeconds(DEADLINE_SECONDS))
        // Noise does not cover scores, so a private study has none, and no best result.
        .setRepeat(
            Repeat.newBuilder()
                .setLastRound(rounds)
                .setMetric(start.hasPrivacy() ? "" : Device.METRIC));
    coordinator.start(task, 1, start.build());
    Map<String, Iterator<Turn>> loops = new HashMap<>();
    devices.forEach(
        device -> loops.put(device.id(), sites.apply(device.id()).rounds(task).iterator()));
    for (int number = 1; number <= rounds; number++, devices = nextDevices.get()) {
      Round round = coordinator.round(task, number);
      if (takeTurns(devices, loops) < goal) {
        round.requestCompletion(); // It would wait for its deadline.
      }
      Manifest manifest = round.awaitManifest();
      if (manifest.getCode() != Code.OK) {
        coordinator.stop(task);
      }
      if (number > 1 && hasDiverged(manifest)) {
        narrator.reportDivergence(number);
        return coordinator.round(task, number - 1).awaitResult();
      }
      report.accept(manifest, Network.of(round.awaitResult().tensors()));
    }
    takeTurns(devices, loops); // They score the last result.
    coordinator.awaitFinish(task);
    narrator.reportFinish(coordinator.state(task));
    return coordinator.round(task, rounds).awaitResult();
  }

  /** Returns how many devices the job did not reject. */
  private int takeTurns(List<Device> devices, Map<String, Iterator<Turn>> loops) {
    // All join the round before any of them can close it.
    Map<String, Turn> turns = new HashMap<>();
    loops.forEach(
        (id, loop) -> {
          if (!loop.hasNext()) {
            throw new FedstreamException(Code.ABORTED, "the demo's study was ended from outside");
          }
          turns.put(id, loop.next());
        });
    int counted = 0;
    for (Device device : devices.stream().sorted(FAULTY_FIRST).toList()) {
      try {
        device.takePart(
            requireNonNull(turns.get(device.id())), trained -> onSent.accept(device, trained));
        counted++;
      } catch (FedstreamException e) {
        if (e.code() != Code.INVALID_ARGUMENT) { // The manifest will name a bad update.
          throw e;
        }
      }
    }
    return counted;
  }

  /** An attack can blow the model up until too few clients can train it. */
  private static boolean hasDiverged(Manifest manifest) {
    return manifest.getCode() != Code.OK
        && manifest.getRejectedList().stream().anyMatch(r -> r.getCause() == Cause.NOT_FINITE);
  }
}

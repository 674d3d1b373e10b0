package io.fedstream.demo;

import static java.util.Objects.requireNonNull;

import io.fedstream.FedstreamException;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Update;
import io.fedstream.proto.Async;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.wire.Receipts;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;

/** FedBuff: one Start, after which the job closes a round whenever enough updates have come. */
record AsyncRun(Coordinator coordinator, Sender sender, String task, List<Device> devices) {
  /** {@code start} names {@code untrained} as its base. Returns the last result. */
  Result train(
      Start.Builder start, Network untrained, int rounds, BiConsumer<Manifest, Network> report) {
    start
        .setDeltas(true)
        .setGoal(Timetable.goalFor(devices.size()))
        .setAsync(Async.newBuilder().setLastRound(rounds).setMaxStaleness(Timetable.MAX_STALENESS));
    coordinator.start(task, 1, start.build());
    Timetable timetable = new Timetable(devices.size());
    Map<Long, Network> versions = new HashMap<>(Map.of(0L, untrained));
    for (long number = 1; ; number++) {
      Round round = coordinator.round(task, number);
      for (Timetable.Turn turn : timetable.nextRound()) {
        Device device = devices.get(turn.client());
        Network base = requireNonNull(versions.get(turn.base()));
        deliver(round, device, turn.base(), device.train(base).changeFrom(base));
      }
      Result result = round.awaitResult();
      Network model = Network.of(result.tensors());
      report.accept(round.awaitManifest(), model);
      if (number == rounds) {
        return result;
      }
      versions.put(number, model);
      versions.remove(number - Timetable.MAX_STALENESS - 1);
    }
  }

  private void deliver(Round round, Device device, long base, Network change) {
    Update update = Update.ofCurrent(task, base, device.id(), change.file());
    Receipt receipt = sender.deliver(update.withWeight(device.images().size()));
    if (!receipt.getAccepted()) {
      // The round would never reach its goal, and it has no deadline.
      String why = "client " + device.id() + " was rejected, " + Receipts.rejection(receipt);
      round.abort(why);
      throw new FedstreamException(Code.ABORTED, "the run stops, since " + why);
    }
  }
}

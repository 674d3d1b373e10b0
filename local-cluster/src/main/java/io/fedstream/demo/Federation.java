package io.fedstream.demo;

import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.demo.Device.Fault;
import io.fedstream.format.Formats;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Start;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.function.BiConsumer;

/** Federated averaging: in each round every device trains the last result, and the job combines. */
public final class Federation {
  /** The two faulty devices and a sound one. */
  public static final int MIN_DEVICES = 3;

  private final Digits digits = Digits.load();
  private final List<Device> devices = new ArrayList<>();
  private final Network untrained;
  private final Scenario scenario;
  private final Random random;

  public Federation(int deviceCount, long seed, Scenario scenario) {
    this.scenario = scenario;
    random = new Random(seed);
    untrained = Network.random(random);
    List<List<Digit>> shares =
        scenario.isEven()
            ? EvenSplit.deal(digits.training(), deviceCount, random)
            : UnevenSplit.deal(digits.training(), deviceCount, random);
    for (List<Digit> share : shares) {
      int number = devices.size() + 1;
      Fault fault = scenario.faultOf(number, deviceCount);
      devices.add(new Device(String.valueOf(number), share, fault, new Random(random.nextLong())));
    }
  }

  /** Runs one or more rounds in a new task, and returns the last result. */
  public Result train(Connection connection, String task, int rounds, Narrator narrator) {
    try (Coordinator coordinator = new Coordinator(connection)) {
      narrator.introduce(devices, digits, untrained.accuracy(digits.test()));
      Start.Builder start =
          Starts.like(untrained.tensors())
              .setInputFormat(Formats.SAFETENSORS.name())
              .setBase(coordinator.putModel(task, untrained.file()));
      scenario.applyTo(start);
      BiConsumer<Manifest, Network> report =
          (manifest, model) -> narrator.report(manifest, model.accuracy(digits.test()));
      if (scenario.isAsync()) {
        try (Sender sender = new Sender(connection)) {
          return new AsyncRun(coordinator, sender, task, devices)
              .train(start, untrained, rounds, report);
        }
      }
      // The narrator tells of rejections and of the end.
      try (Client sites = new Client(connection, "demo", note -> {})) {
        return new StudyRun(coordinator, sites, task, this::nextDevices, narrator)
            .train(start, rounds, report);
      }
    }
  }

  /** Those of the next round. */
  private List<Device> nextDevices() {
    List<Device> next = List.copyOf(devices);
    if (scenario.isEven()) {
      Iterator<List<Digit>> shares =
          EvenSplit.deal(digits.training(), devices.size(), random).iterator();
      devices.replaceAll(
          device -> new Device(device.id(), shares.next(), device.fault(), device.random()));
    }
    return next;
  }
}

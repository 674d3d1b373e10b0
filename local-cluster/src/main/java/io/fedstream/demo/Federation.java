package io.fedstream.demo;

import com.google.protobuf.Duration;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.demo.Device.Fault;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Start;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.UUID;

/** Federated averaging: in each round every device trains the last result, and the job combines. */
public final class Federation {
  /** The two faulty devices and a sound one. */
  public static final int MIN_DEVICES = 3;

  // If the demo is stopped in mid-round, a shared cluster still ends that round.
  private static final Duration DEADLINE = Duration.newBuilder().setSeconds(600).build();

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

  /** Runs one or more rounds in a task of their own, and returns the last result. */
  public Result train(Connection connection, int rounds, Narrator narrator) {
    try (Coordinator coordinator = new Coordinator(connection);
        Sender sender = new Sender(connection)) {
      String task = "demo-" + UUID.randomUUID();
      narrator.introduce(devices, digits, untrained.accuracy(digits.test()));
      Start.Builder start =
          Starts.like(untrained.tensors()).setInputFormat(Formats.SAFETENSORS.name());
      scenario.applyTo(start);
      if (scenario.uploadsBase()) {
        start.setBase(coordinator.putModel(task, untrained.file()));
      }
      if (scenario.isAsync()) {
        return new AsyncRun(coordinator, sender, task, devices)
            .train(
                start,
                untrained,
                rounds,
                (manifest, model) -> narrator.report(manifest, model.accuracy(digits.test())));
      }
      start.setDeadline(DEADLINE);
      Network model = untrained;
      for (int number = 1; ; number++) {
        Round round = coordinator.start(task, number, start.build());
        start.clearBase(); // Later rounds start from the previous result.
        for (Device device : devices) {
          device.takePart(round, model, sender);
        }
        sender.flush();
        if (scenario.isEven()) {
          dealAgain();
        }
        round.requestCompletion();
        Manifest manifest = round.awaitManifest();
        if (number > 1 && hasDiverged(manifest)) {
          narrator.reportDivergence(number);
          return coordinator.round(task, number - 1).awaitResult();
        }
        Result result = round.awaitResult();
        model = Network.of(result.tensors());
        narrator.report(manifest, model.accuracy(digits.test()));
        if (number == rounds) {
          return result;
        }
      }
    }
  }

  private void dealAgain() {
    Iterator<List<Digit>> shares =
        EvenSplit.deal(digits.training(), devices.size(), random).iterator();
    devices.replaceAll(
        device -> new Device(device.id(), shares.next(), device.fault(), device.random()));
  }

  /** An attack can blow the model up until too few clients can train it. */
  private static boolean hasDiverged(Manifest manifest) {
    return manifest.getCode() != Code.OK
        && manifest.getRejectedList().stream().anyMatch(r -> r.getCause() == Cause.NOT_FINITE);
  }
}

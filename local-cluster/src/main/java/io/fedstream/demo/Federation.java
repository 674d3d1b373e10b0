package io.fedstream.demo;

import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.demo.Device.Fault;
import io.fedstream.format.Formats;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Federated averaging: in each round every device trains the last result, and the job combines. */
public final class Federation {
  /** The two faulty devices and a sound one. */
  public static final int MIN_DEVICES = 3;

  private final Digits digits = Digits.load();
  private final List<Device> devices = new ArrayList<>();
  private final Map<String, Network> firstSent = new HashMap<>();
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
    if (!scenario.isSecure()) {
      return train(connection, task, rounds, narrator, Client::as);
    }
    List<String> ids = devices.stream().map(Device::id).toList();
    try (LocalConsortium consortium =
        new LocalConsortium(connection, task, ids, List.of(Device.METRIC, "loss"))) {
      return train(consortium.connection(), task, rounds, narrator, consortium::site);
    }
  }

  private Result train(
      Connection connection,
      String task,
      int rounds,
      Narrator narrator,
      BiFunction<Client, String, Client> siteOf) {
    try (Coordinator coordinator = new Coordinator(connection)) {
      narrator.introduce(devices, digits, untrained.accuracy(digits.test()));
      Start.Builder start =
          Starts.like(untrained.tensors())
              .setInputFormat(Formats.SAFETENSORS.name())
              .setBase(coordinator.putModel(task, untrained.file()));
      scenario.applyTo(start);
      BiConsumer<Manifest, Network> report =
          (manifest, model) -> {
            narrator.report(manifest, model.accuracy(digits.test()));
            if (scenario.isSecure() && manifest.getRound() == 1) {
              showMasked(connection, manifest, narrator);
            }
          };
      if (scenario.isAsync()) {
        try (Sender sender = new Sender(connection)) {
          return new AsyncRun(coordinator, sender, task, devices)
              .train(start, untrained, rounds, report);
        }
      }
      // The narrator tells of rejections and of the end.
      try (Client sites = new Client(connection, "demo", note -> {})) {
        return new StudyRun(
                coordinator,
                id -> siteOf.apply(sites, id),
                task,
                this::nextDevices,
                narrator,
                (device, trained) -> firstSent.putIfAbsent(device.id(), trained))
            .train(start, rounds, report);
      }
    }
  }

  /** Reads a member's update back from Kafka, as its operator can. */
  private void showMasked(Connection connection, Manifest manifest, Narrator narrator) {
    Member member =
        manifest.getMembersList().stream()
            .min(Comparator.comparing(Member::getClient))
            .orElseThrow();
    try (Broker broker = new Broker(connection);
        TopicReader reader = TopicReader.seeking(broker, Topic.UPDATES)) {
      reader.seekTo(member.getPosition());
      ConsumerRecord<byte[], byte[]> record = reader.scan(Optional::of).orElseThrow();
      String tensor = manifest.getStart().getTensors(0).getName();
      Network trained = Objects.requireNonNull(firstSent.get(member.getClient()));
      narrator.showMasked(
          member.getClient(),
          tensor,
          Objects.requireNonNull(trained.tensors().get(tensor)),
          Bytes.wrap(record.value()),
          Stream.of(record.headers().toArray()).map(header -> header.key()).toList());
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

package io.fedstream.round.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.proto.Abort;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Event;
import io.fedstream.round.harness.MemoryBroker;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.spec.DefaultLimits;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.random.RandomGenerator;

/** Writes markers that the job did not write there. It can read the whole log. */
final class Forger {
  private final MemoryBroker broker;
  private final Model model;
  private final RandomGenerator random;

  Forger(MemoryBroker broker, Model model, RandomGenerator random) {
    this.broker = broker;
    this.model = model;
    this.random = random;
  }

  void forge(Command round) {
    switch (random.nextInt(6)) {
      case 0 -> invent(round, Forger::unsigned);
      case 1 -> invent(round, signedBy(new Signer("a guess".getBytes(UTF_8), "updates-id")));
      case 2 -> invent(round, signedBy(Settings.settingsSigner()));
      default -> copy();
    }
  }

  private interface Signing {
    OutRecord sign(int partition, Marker marker);
  }

  private static OutRecord unsigned(int partition, Marker marker) {
    return new OutRecord(
        Topic.UPDATES, partition, marker.getTask(), marker.toByteArray(), List.of());
  }

  private static Signing signedBy(Signer signer) {
    return (partition, marker) -> signer.sign(Topic.UPDATES, partition, marker.getTask(), marker);
  }

  /** In every partition, a marker that is right in all but its signature. */
  private void invent(Command round, Signing signing) {
    Command.Builder command = round.toBuilder();
    switch (random.nextInt(3)) {
      case 0 -> command.setStart(SimulatedRule.MEAN.start());
      case 1 -> command.setComplete(Complete.getDefaultInstance());
      default -> command.setAbort(Abort.getDefaultInstance());
    }
    Marker.Builder marker =
        Marker.newBuilder()
            .setVersion(FormatVersion.CURRENT)
            .setTask(round.getTask())
            .setRound(round.getRound())
            .setCommandOffset(broker.partition(Topic.COMMANDS, 0).endOffset())
            .setCommandTimestampMs(broker.nowMs())
            .setCommand(command)
            .setLimits(DefaultLimits.LIMITS)
            .setAnswer(
                Event.newBuilder()
                    .setTask(round.getTask())
                    .setRound(round.getRound())
                    .setType(command.hasStart() ? EventTypes.STARTED : EventTypes.CLOSING));
    for (int partition = 0; partition < broker.lanes(); partition++) {
      marker.setPredecessorOffset(model.lastMarker(round.getTask(), partition));
      broker.append(signing.sign(partition, marker.build()));
    }
  }

  /** A real marker: again where it is, in another partition, or ahead of its turn. */
  private void copy() {
    Signer real = Settings.markers();
    List<LogRecord> signed =
        broker.updates(random.nextInt(broker.lanes())).records().stream()
            .filter(record -> Signer.claimsSignature(record) && real.verifies(record))
            .toList();
    if (signed.isEmpty()) {
      return;
    }
    int partition = random.nextInt(broker.lanes());
    if (random.nextBoolean()) {
      LogRecord any = signed.get(random.nextInt(signed.size()));
      broker.append(Topic.UPDATES, partition, any.key(), any.value(), any.headers());
      return;
    }
    // No forger can sign this. A crashed producer can deliver it, having lost the markers before.
    byte[] newest = signed.get(signed.size() - 1).value();
    Marker marker = Encoding.PROTOBUF.decode(newest, Marker.newBuilder()).build();
    for (int other = 0; other < broker.lanes(); other++) {
      if (marker.getPredecessorOffset() > model.lastMarker(marker.getTask(), other)) {
        broker.append(signedBy(real).sign(other, marker));
      }
    }
  }
}

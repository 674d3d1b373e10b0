package io.fedstream.kafka;

import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.round.export.Exports;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.RetiredSecret;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What operators know of their surroundings: the submission, and the settings that it logged. A
 * method that needs those waits until the Sequencer has {@link #begin begun}, so call it only on a
 * TaskManager, and never while the graph is built.
 */
public final class Deployment implements Serializable {
  private static final long serialVersionUID = 1L;
  public static final long MAX_DEFAULT_CACHE_BYTES = 256 << 20;

  private final Submission submission;
  private transient @Nullable SharedSettings shared;

  public Deployment(Submission submission) {
    this.submission = submission;
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    shared = SharedSettings.of(submission);
  }

  /** Makes the submission take effect, if it has not yet. Only one subtask may call this. */
  public void begin(boolean hasState, long defaultStateBudget) {
    if (!shared().isKnown()) {
      try (SettingsLog log = new SettingsLog(submission)) {
        shared().set(log.takeEffect(hasState, defaultStateBudget));
      }
    }
  }

  private SharedSettings shared() {
    return Objects.requireNonNull(shared, "the settings are not logged while the graph is built");
  }

  SettingsLog.Entry entry() {
    return shared().await(submission);
  }

  LoggedSettings logged() {
    return entry().settings();
  }

  public KafkaAccess kafka() {
    return submission.kafka();
  }

  public SecretFile secret() {
    return submission.secret();
  }

  /** Of the updates topic. */
  public int partitions() {
    return logged().getPartitions();
  }

  public PinnedTopic commands() {
    return new PinnedTopic(
        kafka().name(Topic.COMMANDS), entry().commandsId(), List.of(firstCommandOffset()));
  }

  public PinnedTopic updates() {
    String name = kafka().name(Topic.UPDATES);
    String id = logged().getUpdatesTopicId();
    return logged().hasFirstCommandOffset()
        ? new PinnedTopic(name, id, List.copyOf(logged().getFirstUpdateOffsetsList()))
        : PinnedTopic.atStart(name, id, partitions());
  }

  public PinnedTopic input(Topic topic) {
    return topic == Topic.COMMANDS ? commands() : updates();
  }

  public long firstCommandOffset() {
    return logged().getFirstCommandOffset();
  }

  public int firstVersion() {
    return Math.max(FormatVersion.FIRST, logged().getFirstVersion());
  }

  public Function<Marker, List<OutRecord>> toLanes() {
    return markers().forEveryLane(partitions());
  }

  public Signer settingsSigner() {
    return withRetired(
        new Signer(secret().bytes(), commands().id()),
        retired -> List.of(retired.getCommandsEnd()));
  }

  public Feedback feedback() {
    return new Feedback(
        withRetired(
            new Signer(secret().bytes(), commands().id() + "/feedback"),
            retired -> List.of(retired.getCommandsEnd())));
  }

  public Signer markers() {
    return withRetired(
        markers(secret().bytes(), commands().id(), updates().id()),
        RetiredSecret::getUpdatesEndsList);
  }

  private Signer withRetired(Signer signer, Function<RetiredSecret, List<Long>> ends) {
    RetiredSecrets sealed = RetiredSecrets.under(secret().bytes());
    logged()
        .getRetiredSecretsList()
        .forEach(
            retired -> signer.acceptRetired(sealed.open(retired.getSealed()), ends.apply(retired)));
    return signer;
  }

  /** A marker's offsets mean nothing in another commands topic, so it is bound to both. */
  public static Signer markers(byte[] secret, String commandsId, String updatesId) {
    return new Signer(secret, updatesId + "/" + commandsId);
  }

  public RecordParser parser() {
    return new RecordParser(markers(), firstCommandOffset());
  }

  public Reports reports() {
    return new Reports(submission.encoding());
  }

  public Exports exports() {
    return Objects.requireNonNullElse(submission.exportRoot(), Exports.NONE);
  }

  public long cacheBytes() {
    return Objects.requireNonNullElse(
        submission.cacheSize(),
        Math.min(MAX_DEFAULT_CACHE_BYTES, Runtime.getRuntime().maxMemory() / 16));
  }

  /**
   * Reads the secret now: in the middle of a round, a missing file would pass for a reason to
   * abort.
   */
  public Function<byte[], Noise> noise() {
    SecretFile noiseSecret = submission.noiseSecret();
    byte[] key = noiseSecret == null ? null : noiseSecret.bytes();
    return context ->
        Noise.of(Objects.requireNonNull(key, "the round needs the noise secret"), context);
  }
}

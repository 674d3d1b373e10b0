package io.fedstream.kafka;

import com.google.protobuf.InvalidProtocolBufferException;
import io.fedstream.Text;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.RetiredSecret;
import io.fedstream.round.sequencer.Sequencer;
import io.fedstream.wire.Topic;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Finds the settings of the previous submission, and rotates the secret if that one had another.
 */
record LastSettings(Submission submission, TopicAdmin admin, PinnedTopic commands) {

  /**
   * Empty if there has been no submission. Its retired secrets are sealed under the current one.
   */
  Optional<LoggedSettings> find() {
    SecretFile secret = submission.secret();
    Scan scan = scan(secret.bytes(), secret.path());
    if (scan.last != null || !scan.sawClaim) {
      return Optional.ofNullable(scan.last);
    }
    Submission.PreviousSecret previous = submission.previousSecret();
    if (previous != null) {
      byte[] old = previous.bytes(secret);
      LoggedSettings last = scan(old, previous.path()).last;
      if (last != null) {
        return Optional.of(rotate(last, old));
      }
    }
    throw TopicSetup.unfit(
        "the topics were written with another secret: use that secret file, give it as"
            + " --previous-secret-file to rotate, or use another prefix");
  }

  void refuseIfRetired() {
    scan(submission.secret().bytes(), submission.secret().path());
  }

  private Scan scan(byte[] secret, String path) {
    Scan scan = new Scan(path, Signer.fingerprint(secret), new Signer(secret, commands.id()));
    KafkaLog.scan(submission.kafka(), admin, commands.name(), scan);
    return scan;
  }

  /**
   * Anyone may pose as the settings, so only the last true ones are held. Refuses a retired secret.
   */
  private static final class Scan implements Consumer<LogRecord> {
    private final String path;
    private final String fingerprint;
    private final Signer signer;
    private boolean sawClaim;
    private @Nullable LoggedSettings last;

    Scan(String path, String fingerprint, Signer signer) {
      this.path = path;
      this.fingerprint = fingerprint;
      this.signer = signer;
    }

    @Override
    public void accept(LogRecord record) {
      if (!Signer.claimsSignature(record)) {
        return;
      }
      sawClaim = true;
      if (retires(record, fingerprint)) {
        throw TopicSetup.unfit(
            "the secret in " + Text.quote(path) + " was retired: use the one that replaced it");
      }
      if (signer.verifies(record)) {
        LoggedSettings next = Sequencer.readSettings(record);
        // A task that Flink had given up may still have written. Its job went by the first record.
        if (last == null
            || next.getSubmission().isEmpty()
            || !next.getSubmission().equals(last.getSubmission())) {
          last = next;
        }
      }
    }
  }

  /** Such a record has a later secret's signature, which cannot be checked here. */
  private static boolean retires(LogRecord record, String fingerprint) {
    try {
      return LoggedSettings.parseFrom(record.value()).getRetiredSecretsList().stream()
          .anyMatch(retired -> retired.getFingerprint().equals(fingerprint));
    } catch (InvalidProtocolBufferException notSettings) {
      return false;
    }
  }

  private LoggedSettings rotate(LoggedSettings last, byte[] previous) {
    RetiredSecrets before = RetiredSecrets.under(previous);
    RetiredSecrets after = RetiredSecrets.under(submission.secret().bytes());
    LoggedSettings.Builder rotated = last.toBuilder();
    rotated
        .getRetiredSecretsBuilderList()
        .forEach(retired -> retired.setSealed(after.seal(before.open(retired.getSealed()))));
    return rotated
        .addRetiredSecrets(
            RetiredSecret.newBuilder()
                .setFingerprint(Signer.fingerprint(previous))
                .setSealed(after.seal(previous))
                .setCommandsEnd(admin.endOffsets(commands.name(), 1).get(0))
                .addAllUpdatesEnds(
                    admin.endOffsets(submission.kafka().name(Topic.UPDATES), last.getPartitions())))
        .build();
  }
}

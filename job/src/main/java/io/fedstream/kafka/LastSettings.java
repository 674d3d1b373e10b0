package io.fedstream.kafka;

import com.google.protobuf.InvalidProtocolBufferException;
import io.fedstream.Text;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.RetiredSecret;
import io.fedstream.round.sequencer.Sequencer;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Finds the settings of the previous submission, and rotates the secret if that one had another.
 */
record LastSettings(
    KafkaAccess kafka, TopicAdmin admin, PinnedTopic commands, PinnedTopic updates) {
  /** Empty if there has been no submission. Its retired secrets are sealed under {@code secret}. */
  Optional<LoggedSettings> find(SecretFile secret, @Nullable Path previousSecretFile) {
    Scan scan = scan(secret);
    if (!scan.sawClaim) {
      return Optional.empty();
    }
    return scan.last()
        .or(
            () ->
                Optional.ofNullable(previousSecretFile)
                    .map(SecretFile::at)
                    .flatMap(
                        previous ->
                            scan(previous).last().map(last -> rotate(last, previous, secret))))
        .or(
            () -> {
              throw TopicSetup.unfit(
                  "the topics were written with another secret: use that secret file, give it as"
                      + " --previous-secret-file to rotate, or use another prefix");
            });
  }

  void refuseIfRetired(SecretFile secret) {
    scan(secret);
  }

  private Scan scan(SecretFile secret) {
    Scan scan = new Scan(secret, new Signer(secret.bytes(), commands.id()));
    KafkaLog.scan(kafka, admin, commands.name(), scan);
    return scan;
  }

  /**
   * Anyone may pose as the settings, so only the last true one is held. Refuses a retired secret.
   */
  private static final class Scan implements Consumer<LogRecord> {
    private final SecretFile secret;
    private final Signer signer;
    private boolean sawClaim;
    private @Nullable LogRecord last;

    Scan(SecretFile secret, Signer signer) {
      this.secret = secret;
      this.signer = signer;
    }

    @Override
    public void accept(LogRecord record) {
      if (!Signer.claimsSignature(record)) {
        return;
      }
      sawClaim = true;
      if (retires(record, secret)) {
        throw TopicSetup.unfit(
            "the secret in "
                + Text.quote(secret.path())
                + " was retired: use the one that replaced it");
      }
      if (signer.verifies(record)) {
        last = record;
      }
    }

    Optional<LoggedSettings> last() {
      return Optional.ofNullable(last).map(Sequencer::readSettings);
    }
  }

  /** Such a record has a later secret's signature, which cannot be checked here. */
  private static boolean retires(LogRecord record, SecretFile secret) {
    try {
      return LoggedSettings.parseFrom(record.value()).getRetiredSecretsList().stream()
          .anyMatch(retired -> retired.getFingerprint().equals(secret.fingerprint()));
    } catch (InvalidProtocolBufferException notSettings) {
      return false;
    }
  }

  private LoggedSettings rotate(LoggedSettings last, SecretFile previous, SecretFile next) {
    RetiredSecrets before = RetiredSecrets.under(previous.bytes());
    RetiredSecrets after = RetiredSecrets.under(next.bytes());
    LoggedSettings.Builder rotated = last.toBuilder();
    rotated
        .getRetiredSecretsBuilderList()
        .forEach(retired -> retired.setSealed(after.seal(before.open(retired.build()))));
    return rotated
        .addRetiredSecrets(
            RetiredSecret.newBuilder()
                .setFingerprint(previous.fingerprint())
                .setSealed(after.seal(previous.bytes()))
                .setCommandsEnd(admin.endOffsets(commands.name(), 1).get(0))
                .addAllUpdatesEnds(admin.endOffsets(updates.name(), updates.partitions())))
        .build();
  }
}

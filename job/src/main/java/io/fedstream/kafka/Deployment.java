package io.fedstream.kafka;

import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.export.ExportRoot;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.RetiredSecret;
import io.fedstream.round.publish.Exports;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What operators know of their surroundings. It travels in the job graph, so it holds no secret
 * itself.
 */
public record Deployment(
    KafkaAccess kafka,
    SecretFile secret,
    @Nullable SecretFile noiseSecret,
    PinnedTopic commands,
    PinnedTopic updates,
    LoggedSettings logged,
    long settingsOffset,
    Encoding encoding,
    @Nullable Long cacheSize,
    @Nullable ExportRoot exportRoot)
    implements Serializable {

  private static final long MAX_DEFAULT_CACHE_BYTES = 256 << 20;

  public long firstCommandOffset() {
    return logged.getFirstCommandOffset();
  }

  public int firstVersion() {
    return Math.max(FormatVersion.FIRST, logged.getFirstVersion());
  }

  public Function<Marker, List<OutRecord>> toLanes() {
    return markers().forEveryLane(updates.partitions());
  }

  public Signer settingsSigner() {
    return withRetired(
        new Signer(secret.bytes(), commands.id()), retired -> List.of(retired.getCommandsEnd()));
  }

  public Signer markers() {
    return withRetired(
        markers(secret.bytes(), commands.id(), updates.id()), RetiredSecret::getUpdatesEndsList);
  }

  private Signer withRetired(Signer signer, Function<RetiredSecret, List<Long>> ends) {
    RetiredSecrets sealed = RetiredSecrets.under(secret.bytes());
    logged
        .getRetiredSecretsList()
        .forEach(retired -> signer.acceptRetired(sealed.open(retired), ends.apply(retired)));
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
    return new Reports(encoding);
  }

  public Exports exports() {
    return exportRoot == null ? Exports.NONE : exportRoot;
  }

  public long cacheBytes() {
    return cacheSize != null
        ? cacheSize
        : Math.min(MAX_DEFAULT_CACHE_BYTES, Runtime.getRuntime().maxMemory() / 16);
  }

  /**
   * Reads the secret now: in the middle of a round, a missing file would pass for a reason to
   * abort.
   */
  public Function<byte[], Noise> noise() {
    byte[] key = noiseSecret == null ? null : noiseSecret.bytes();
    return context ->
        Noise.of(Objects.requireNonNull(key, "the round needs the noise secret"), context);
  }
}

package io.fedstream.kafka;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.export.ExportRoot;
import io.fedstream.proto.Limits;
import io.fedstream.wire.Encoding;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * What the job was submitted with. It travels in the job graph, so it holds no secret in the clear
 * and nothing that was read from Kafka.
 *
 * @param id new for each graph. Flink keeps the graph over restarts and failovers.
 * @param limits without the state budget, whose default depends on the TaskManager
 */
public record Submission(
    String id,
    KafkaAccess kafka,
    SecretFile secret,
    @Nullable PreviousSecret previousSecret,
    @Nullable SecretFile noiseSecret,
    Limits limits,
    @Nullable Long stateBudget,
    @Nullable Integer partitions,
    boolean fromNow,
    Encoding encoding,
    @Nullable Long cacheSize,
    @Nullable ExportRoot exportRoot)
    implements Serializable {

  public Submission {
    if (noiseSecret != null && noiseSecret.fingerprint().equals(secret.fingerprint())) {
      throw FedstreamException.invalid(
          "the noise secret must differ from the job's secret, which auditors may hold");
    }
  }

  String noiseFingerprint() {
    return noiseSecret == null ? "" : noiseSecret.fingerprint();
  }

  /** Only the submitter has its file, so it travels encrypted under the current secret. */
  public record PreviousSecret(String path, @Nullable ByteString sealed) implements Serializable {
    /**
     * The file may be gone once the secret is rotated, though a failover passes the same options.
     */
    public static PreviousSecret at(Path file, SecretFile current) {
      String path = file.toAbsolutePath().toString();
      return new PreviousSecret(
          path,
          Files.exists(file)
              ? RetiredSecrets.under(current.bytes()).seal(SecretFile.read(path))
              : null);
    }

    byte[] bytes(SecretFile current) {
      return sealed == null
          ? SecretFile.read(path)
          : RetiredSecrets.under(current.bytes()).open(sealed);
    }
  }
}

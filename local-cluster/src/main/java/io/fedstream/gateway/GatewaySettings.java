package io.fedstream.gateway;

import io.fedstream.FedstreamException;
import io.fedstream.flink.SizeConverter;
import io.fedstream.gateway.access.Quotas;
import io.fedstream.gateway.http.Certificate;
import io.fedstream.gateway.http.Listener;
import io.fedstream.wire.Chunk;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that {@code gateway} and {@code up} share. */
public final class GatewaySettings {
  private static final long MAX_HOURLY_BYTES = 3L << 40;

  @Option(
      names = "--tls-cert",
      paramLabel = "FILE",
      description = "The gateway's certificate and its chain, in PEM. Read again when it changes.")
  @Nullable Path certificateFile;

  @Option(names = "--tls-key", paramLabel = "FILE", description = "Its private key, in PEM.")
  @Nullable Path keyFile;

  @Option(
      names = "--behind-proxy",
      description = "Serve plain HTTP off loopback, to a proxy that adds TLS.")
  boolean isBehindProxy;

  @Option(
      names = "--token-requests",
      paramLabel = "N",
      description = "A token's requests a second. Default: ${DEFAULT-VALUE}.")
  int requestsPerSecond = 200;

  @Option(
      names = "--token-uploads",
      paramLabel = "N",
      description = "A token's uploads at one time. Default: ${DEFAULT-VALUE}.")
  int openUploads = 16;

  @Option(
      names = "--token-bytes",
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description = "What a token may send in an hour. Default: 256g.")
  long bytesPerHour = 256L << 30;

  @Option(
      names = "--max-body",
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description = "The largest update or model that the gateway takes. Default: 64g.")
  long bodyBytes = 64L << 30;

  @Option(
      names = "--idle-timeout",
      paramLabel = "TIME",
      description = "Drop a connection that stalls for so long. Default: 60s.")
  Duration idleTimeout = Duration.ofSeconds(60);

  @Option(
      names = "--max-connections",
      paramLabel = "N",
      description = "More wait until one closes. Default: ${DEFAULT-VALUE}.")
  int connections = 10_000;

  public static GatewaySettings withTls(Path certificateFile, Path keyFile) {
    GatewaySettings settings = new GatewaySettings();
    settings.certificateFile = certificateFile;
    settings.keyFile = keyFile;
    return settings;
  }

  /** Checks every option, and binds the port. */
  Listener listen(String host, int port, @Nullable Certificate certificate) {
    requirePositive("--token-requests", requestsPerSecond);
    requirePositive("--token-uploads", openUploads);
    requirePositive("--token-bytes", bytesPerHour);
    requirePositive("--max-body", bodyBytes);
    requirePositive("--idle-timeout", idleTimeout.toMillis());
    requirePositive("--max-connections", connections);
    if (!Listener.isLoopback(host) && certificate == null && !isBehindProxy) {
      throw FedstreamException.invalid(
          "off loopback the gateway needs TLS, or tokens and models would travel unencrypted: give"
              + " --tls-cert and --tls-key, or --behind-proxy");
    }
    return new Listener(host, port, certificate, idleTimeout, connections);
  }

  @Nullable Certificate certificate() {
    if ((certificateFile == null) != (keyFile == null)) {
      throw FedstreamException.invalid("--tls-cert and --tls-key go together");
    }
    return certificateFile == null || keyFile == null
        ? null
        : new Certificate(certificateFile, keyFile);
  }

  /** A body that the hour's allowance cannot hold would be put off for ever. */
  long maxBodyBytes() {
    return Math.min(Chunk.MAX_TOTAL_BYTES, Math.min(bodyBytes, bytesPerHour));
  }

  Quotas quotas() {
    return new Quotas(
        Math.min(requestsPerSecond, 1_000_000_000),
        Math.min(bytesPerHour, MAX_HOURLY_BYTES),
        openUploads);
  }

  private static void requirePositive(String option, long value) {
    if (value <= 0) {
      throw FedstreamException.invalid(option + " must be above 0");
    }
  }

  /** Whether a gateway on that host serves only its own machine. */
  public boolean isLocal(String host) {
    return Listener.isLoopback(host) && !isBehindProxy;
  }
}

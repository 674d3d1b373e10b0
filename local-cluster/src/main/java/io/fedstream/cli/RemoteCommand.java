package io.fedstream.cli;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Connection;
import io.fedstream.client.gateway.GatewayLogin;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** A command that works through a gateway as it does on Kafka. */
public abstract class RemoteCommand extends ClusterCommand {
  private static final String TOKEN_VARIABLE = "FEDSTREAM_TOKEN";
  private static final int MAX_TOKEN_FILE_BYTES = 4_096;

  @Option(
      names = "--url",
      order = 5,
      paramLabel = "URL",
      description = "A gateway, in place of --bootstrap.")
  @Nullable String url;

  @Option(
      names = "--token-file",
      order = 6,
      paramLabel = "FILE",
      description = "Holds the token for it. Default: the token in $" + TOKEN_VARIABLE + ".")
  @Nullable Path tokenFile;

  @Option(
      names = "--ca-file",
      order = 7,
      paramLabel = "FILE",
      description = "A private authority that signed its certificate, in PEM.")
  @Nullable Path caFile;

  @Override
  public Connection connection() {
    if (url == null) {
      if (tokenFile != null || caFile != null) {
        throw FedstreamException.invalid(
            "--token-file and --ca-file are for a gateway, so give its --url");
      }
      return super.connection();
    }
    if (Stream.of("--bootstrap", "--prefix", "--kafka-config")
        .anyMatch(spec.commandLine().getParseResult()::hasMatchedOption)) {
      throw FedstreamException.invalid(
          "--url stands in for --bootstrap, --prefix and --kafka-config, so leave those out");
    }
    if (!GatewayLogin.isUrl(url.strip())) {
      throw FedstreamException.invalid("--url must start with https://, unlike " + Text.quote(url));
    }
    Connection plain = Connection.to(url).withToken(token());
    Connection trusting = authorities().map(plain::withCertificateAuthority).orElse(plain);
    return timeout == null ? trusting : trusting.withTimeout(timeout);
  }

  /**
   * The variable is OpenSSL's, which curl and Python honour too. A trust store for Java comes
   * before it.
   */
  private Optional<Path> authorities() {
    return Optional.ofNullable(caFile)
        .or(
            () ->
                Optional.ofNullable(System.getenv("SSL_CERT_FILE"))
                    .filter(
                        file ->
                            !file.isEmpty()
                                && System.getProperty("javax.net.ssl.trustStore") == null)
                    .map(Path::of));
  }

  private String token() {
    if (tokenFile == null) {
      return Optional.ofNullable(System.getenv(TOKEN_VARIABLE))
          .orElseThrow(
              () ->
                  FedstreamException.invalid(
                      "--url needs --token-file, with the token that fedstream invite printed"));
    }
    // PowerShell redirects output as UTF-16.
    try (var in =
        BOMInputStream.builder()
            .setPath(tokenFile)
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get()) {
      return new String(
          in.readNBytes(MAX_TOKEN_FILE_BYTES),
          Objects.requireNonNullElse(in.getBOMCharsetName(), "UTF-8"));
    } catch (IOException e) {
      // Its name is left out, since it may be the token itself.
      throw FedstreamException.invalid("the file of --token-file is missing or cannot be read");
    }
  }
}

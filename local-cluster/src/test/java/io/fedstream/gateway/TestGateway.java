package io.fedstream.gateway;

import static org.awaitility.Awaitility.await;

import io.fedstream.client.Connection;
import io.fedstream.format.Formats;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Role;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.WrittenDuration;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import picocli.CommandLine;

/** A gateway in this JVM, on a free port of loopback, with a way to make its tokens. */
public final class TestGateway implements AutoCloseable {
  private final Gateway gateway;
  private final Invitations invitations;

  /** {@code options} are as on the command line. */
  public TestGateway(Connection kafka, Object... options) {
    GatewaySettings settings = new GatewaySettings();
    new CommandLine(settings)
        .registerConverter(Duration.class, text -> WrittenDuration.parse(text).orElseThrow())
        .parseArgs(Stream.of(options).map(String::valueOf).toArray(String[]::new));
    gateway = new Gateway(settings, "127.0.0.1", 0);
    gateway.serve(
        KafkaAccess.of(kafka.bootstrap(), kafka.prefix(), null),
        Path.of(System.getProperty("java.io.tmpdir")),
        why -> {});
    invitations = new Invitations(kafka);
  }

  /** A model of one tensor {@code w}, all of one value. */
  static byte[] model(int elements, float value) {
    float[] values = new float[elements];
    Arrays.fill(values, value);
    return Formats.SAFETENSORS.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(elements), values)));
  }

  /** {@code more} is further fields of the Start, each after a comma. */
  static String start(long round, long elements, String more) {
    return "{\"round\": %d, \"start\": {\"tensors\": [{\"name\": \"w\", \"dtype\": \"float32\", \"shape\": [%d]}]%s}}"
        .formatted(round, elements, more.replace('\'', '"'));
  }

  public URI url() {
    return gateway.url();
  }

  public String token(String task, String client, Role role) {
    return invitations.invite(task, client, role, Duration.ofDays(1));
  }

  Api site(String task, String client) {
    return as(task, client, Role.SITE);
  }

  Api coordinator(String task) {
    return as(task, "lead", Role.COORDINATOR);
  }

  Api as(String task, String client, Role role) {
    return new Api(url(), token(task, client, role));
  }

  Api operator() {
    return new Api(url(), gateway.operatorLink().getFragment().replace("token=", ""));
  }

  List<String> routes() {
    return gateway.routes().stream().map(route -> route.method() + " " + route.path()).toList();
  }

  Invitations invitations() {
    return invitations;
  }

  void awaitWaiting(int requests) {
    await()
        .atMost(Duration.ofMinutes(2))
        .pollInterval(Duration.ofMillis(10))
        .until(() -> gateway.waiting() == requests);
  }

  @Override
  public void close() {
    invitations.close();
    gateway.close();
  }
}

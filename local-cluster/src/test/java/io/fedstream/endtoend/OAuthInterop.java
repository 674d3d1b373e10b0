package io.fedstream.endtoend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import io.fedstream.client.Update;
import io.fedstream.client.broker.KafkaConfigFile;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.flink.JobSettings;
import io.fedstream.kafka.SettingsLog;
import io.fedstream.tensor.Bytes;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jose4j.jwk.JsonWebKeySet;
import org.jose4j.jwk.RsaJsonWebKey;
import org.jose4j.jwk.RsaJwkGenerator;
import org.jose4j.jws.JsonWebSignature;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The job's jar and the Java client, each in a JVM with only its own libraries, fetch a token and
 * log in to a broker that checks its signature.
 */
class OAuthInterop {
  private static final String ALLOWED_URLS = "org.apache.kafka.sasl.oauthbearer.allowed.urls";
  private static final String OAUTH = "org.apache.kafka.common.security.oauthbearer.";
  private static final String MODULE = OAUTH + "OAuthBearerLoginModule required";

  @TempDir Path folder;
  private String tokenUrl;

  @Test
  void theJobsJarAndTheClientLogIn() throws Exception {
    RsaJsonWebKey key = RsaJwkGenerator.generateJwk(2048);
    key.setKeyId("test");
    String keys =
        "file:" + Files.writeString(folder.resolve("keys"), new JsonWebKeySet(key).toJson());
    HttpServer provider = serve(token(key));
    tokenUrl = "http://127.0.0.1:" + provider.getAddress().getPort() + "/token";
    System.setProperty(ALLOWED_URLS, keys + "," + tokenUrl);
    try (var broker = EmbeddedBroker.start(folder.resolve("kafka"), 0, security(keys))) {
      Path secret = Files.writeString(folder.resolve("secret"), "a secret for this test alone");

      run(jobsClassPath(), Job.class, broker.bootstrap(), login(), secret);
      assertThat(run(clientsClassPath(), Client.class, broker.bootstrap(), login()))
          .contains("sent, and read 0 tasks");
    } finally {
      System.clearProperty(ALLOWED_URLS);
      provider.stop(0);
    }
  }

  /** Readying the topics takes the job's admin client, producer and consumer. */
  static final class Job {
    public static void main(String[] args) {
      JobSettings settings = JobSettings.parse("--kafka-config", args[1]);
      try (SettingsLog log =
          new SettingsLog(settings.submission(args[0], Path.of(args[2]), null))) {
        log.takeEffect(false, 1 << 20);
        var unused = log.find().orElseThrow();
      }
    }
  }

  static final class Client {
    public static void main(String[] args) {
      Connection connection =
          Connection.to(args[0]).withKafkaProperties(KafkaConfigFile.read(Path.of(args[1])));
      try (Sender sender = new Sender(connection);
          Coordinator coordinator = new Coordinator(connection)) {
        sender.send(Update.of("t", 1, "a", Bytes.wrap(new byte[1])));
        sender.flush();
        System.out.println("sent, and read " + coordinator.tasks().size() + " tasks");
      }
    }
  }

  /** The jar, and what a Flink installation has. */
  private static List<String> jobsClassPath() {
    Stream<String> flink =
        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
            .filter(entry -> entry.endsWith(".jar") && !entry.contains("flink-connector-kafka"))
            .filter(
                entry ->
                    new File(entry)
                        .getName()
                        .matches("(flink-|slf4j-api|commons-|kryo|objenesis|snakeyaml).*"));
    return Stream.concat(Stream.of("../job/target/fedstream-job.jar"), flink).toList();
  }

  private static List<String> clientsClassPath() throws IOException {
    return List.of(
        "../schemas/target/classes", Files.readString(Path.of("../schemas/target/classpath.txt")));
  }

  private String run(List<String> libraries, Class<?> main, Object... args) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-D" + ALLOWED_URLS + "=" + tokenUrl, "-cp"));
    command.add(
        String.join(File.pathSeparator, libraries) + File.pathSeparator + "target/test-classes");
    command.add(main.getName());
    Stream.of(args).map(String::valueOf).forEach(command::add);
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
    return output;
  }

  private Path login() throws IOException {
    return Files.writeString(
        folder.resolve("login.properties"),
        """
        security.protocol=SASL_PLAINTEXT
        sasl.mechanism=OAUTHBEARER
        sasl.login.callback.handler.class=%sOAuthBearerLoginCallbackHandler
        sasl.oauthbearer.token.endpoint.url=%s
        sasl.jaas.config=%s clientId="site" clientSecret="secret";
        """
            .formatted(OAUTH, tokenUrl, MODULE));
  }

  private static Map<String, String> security(String keys) {
    String listener = "listener.name.plaintext.oauthbearer.";
    Map<String, String> settings = new HashMap<>();
    settings.put("listener.security.protocol.map", "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT");
    settings.put("inter.broker.listener.name", "PLAINTEXT");
    settings.put("sasl.enabled.mechanisms", "OAUTHBEARER");
    settings.put("sasl.mechanism.inter.broker.protocol", "OAUTHBEARER");
    settings.put("sasl.oauthbearer.jwks.endpoint.url", keys);
    settings.put("sasl.oauthbearer.expected.audience", "kafka");
    settings.put(listener + "sasl.jaas.config", MODULE + " unsecuredLoginStringClaim_sub=\"b\";");
    settings.put(
        listener + "sasl.server.callback.handler.class",
        OAUTH + "OAuthBearerValidatorCallbackHandler");
    return settings;
  }

  private static String token(RsaJsonWebKey key) throws Exception {
    long now = Instant.now().getEpochSecond();
    JsonWebSignature token = new JsonWebSignature();
    token.setPayload(
        "{\"sub\": \"site\", \"aud\": \"kafka\", \"iat\": %d, \"exp\": %d}"
            .formatted(now, now + 3600));
    token.setAlgorithmHeaderValue("RS256");
    token.setKeyIdHeaderValue(key.getKeyId());
    token.setKey(key.getPrivateKey());
    return token.getCompactSerialization();
  }

  private static HttpServer serve(String token) throws IOException {
    byte[] answer = ("{\"access_token\": \"" + token + "\"}").getBytes(UTF_8);
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext(
        "/token",
        exchange -> {
          try (exchange) {
            exchange.sendResponseHeaders(200, answer.length);
            exchange.getResponseBody().write(answer);
          }
        });
    server.start();
    return server;
  }
}

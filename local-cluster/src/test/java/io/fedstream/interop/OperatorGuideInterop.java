package io.fedstream.interop;

import static io.fedstream.interop.PythonEnvironment.REPOSITORY;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.cluster.Child;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.apache.kafka.metadata.authorizer.StandardAuthorizer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/** Runs docs/operator-guide.md as it is written, on loopback. A failure leaves the logs behind. */
class OperatorGuideInterop {
  private static final String QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g";
  private static final int ELEMENTS = 500_000; // Three chunks.

  @TempDir(cleanup = CleanupMode.ON_SUCCESS)
  Path folder;

  private final int port = Child.freePort();
  private final int kafkaPort = Child.freePort();
  private final String bootstrap = "localhost:" + kafkaPort;
  private Path conf;
  private Path model;

  @Test
  void everyBlockRunsAsWritten() throws Exception {
    conf = folder.resolve("con fig");
    float[] values = new float[ELEMENTS];
    Arrays.fill(values, 7);
    model =
        Files.write(
            folder.resolve("model.safetensors"),
            Formats.SAFETENSORS.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(ELEMENTS), values))));
    String[] parts =
        Files.readString(REPOSITORY.resolve("docs/operator-guide.md"))
            .split("\n## A secured Kafka and Flink\n", 2);
    try (GuideShell one = new GuideShell("one-machine", parts[0], folder)) {
      installCommands(one);
      makeCertificate(one);
      // The parts share only the certificate and the gateway's port, so each can have a core.
      Map<String, String> variables = one.environment();
      var firstPart = new FutureTask<>(() -> oneMachine(one));
      Thread thread = new Thread(firstPart, "one-machine");
      thread.start();
      try (EmbeddedBroker unused = startSecuredBroker();
          FlinkCluster flink = flink();
          GuideShell two = new GuideShell("secured", parts[1], folder)) {
        two.export(variables);
        startJob(two, flink);
        assertThat(firstPart.get()).isEmpty();
        runRound(two);
        assertThat(two.unread()).isEmpty();
        assertAGatewayServesCoordinatorsAndResumes(two);
        assertNoLoginMayDoAnothersWork();
      } finally {
        thread.join();
      }
    }
  }

  private FlinkCluster flink() throws IOException, InterruptedException {
    return new FlinkCluster(
        Files.createDirectory(folder.resolve("flink")),
        "user.artifacts.base-dir: " + folder.resolve("artifacts"));
  }

  private void makeCertificate(GuideShell guide) throws Exception {
    guide.assign(
        Map.of(
            "HOST",
            "localhost",
            "PORT",
            port,
            "LISTEN",
            "127.0.0.1",
            "KAFKA_PORT",
            Child.freePort(),
            "CONF",
            conf,
            "DATA",
            folder.resolve("lib/data"),
            "BACKUP",
            folder.resolve("backup.tar.gz"),
            "MODEL",
            model));
    guide.run(guide.next("fedstream CA"));
    guide.run(guide.next("openssl x509"));
  }

  /** Returns the blocks that it did not run. */
  private List<String> oneMachine(GuideShell guide) throws Exception {
    Process up = guide.serve(guide.next("fedstream up"));
    guide.run(guide.next("fedstream invite"));
    guide.run(guide.next("fedstream round start"));
    assertResultWasWritten();
    assertThat(guide.run(guide.next("fedstream revoke")))
        .contains("coordinator 'lead', until", "site 'north', until", "site 'south', revoked");
    int stopped = guide.stop(up);
    guide.run(guide.next("tar --create"));
    guide.run(guide.next("tar --extract"));

    // There is no systemd in a test, but the unit's command means the same to bash.
    String unit = guide.next("SuccessExitStatus=" + stopped + "\n");
    Process service =
        guide.serve(
            unit.replaceFirst("(?s).*ExecStart=/usr/local/bin/(.*?[^\\\\])\n.*", "$1")
                .replaceAll("\\$\\{\\w+}", "\"$0\""));
    assertIsTheModel(withToken("north", "result", "--round", 1));
    withToken("south", "result", "--round", 1).assertRefused("revoked");
    guide.stop(service);
    return guide.unread();
  }

  private void startJob(GuideShell guide, FlinkCluster flink) throws Exception {
    guide.export(flink.environment());
    guide.assign(
        Map.of(
            "BOOTSTRAP",
            bootstrap,
            "KAFKA_CA",
            conf.resolve("ca.pem"),
            "SUPERUSER",
            conf.resolve("admin.properties"),
            "FLINK_HOME",
            FlinkCluster.HOME,
            "JAR",
            FlinkCluster.JAR));
    guide.run(guide.next("kafka-configs.sh"));
    guide.run(guide.next("kafka-acls.sh"));
    guide.run(guide.next("openssl rand"));
    Process jobManager = guide.start(guide.next("standalone-job.sh"));
    guide.start(guide.next("taskmanager.sh"));
    FlinkCluster.await(
        "a checkpoint",
        () -> !jobManager.isAlive() || flink.checkpoints(flink.onlyJob(), "completed") > 0);
    assertThat(jobManager.isAlive())
        .as("the JobManager, which logs into %s, runs", folder)
        .isTrue();
  }

  private void runRound(GuideShell guide) throws Exception {
    guide.run(guide.next("fedstream invite"));
    guide.serve(guide.next("fedstream gateway"));
    Files.writeString(folder.resolve("start.py"), guide.next("import fedstream"));
    guide.export(
        Map.of(
            "PYTHON",
                PythonEnvironment.client()
                    .run(folder, "-c", "import sys; print(sys.executable)")
                    .strip(),
            "PYTHONPATH", REPOSITORY.resolve("schemas/python/src")));
    guide.run("\"$PYTHON\" -B start.py");
    guide.run(guide.next("fedstream send"));
    assertResultWasWritten();
  }

  /** What the guide's round leaves out of a gateway's and the inviter's rights. */
  private void assertAGatewayServesCoordinatorsAndResumes(GuideShell guide) throws Exception {
    Run invite = withLogin("inviter", "invite", "--client", "lead", "--role", "coordinator");
    Files.writeString(folder.resolve("lead.token"), invite.assertSucceeded().out());
    Path base =
        Files.write(
            folder.resolve("base.safetensors"),
            Formats.SAFETENSORS.toBytes(
                Map.of("w", Tensor.ofFloats(Shape.of(ELEMENTS), new float[ELEMENTS]))));
    String uploaded = withToken("lead", "model", "put", base).assertSucceeded().out().strip();
    withToken("lead", "round", "start", "--round", 2, "--like", model, "--base", uploaded)
        .assertSucceeded();
    // The first part ends within a chunk, so the gateway must write it to Kafka and read it back.
    guide.run(
        """
        tus() { curl -fsS --noproxy '*' --cacert "$CONF/ca.pem" -H "Authorization: Bearer $(<north.token)" -H 'Tus-Resumable: 1.0.0' "$@"; }
        part() { tus -X PATCH -H 'Content-Type: application/offset+octet-stream' -H "Upload-Offset: $1" --data-binary @- "$uploads/$id"; }
        uploads=https://$HOST:$PORT/v1/uploads
        id=$(tus -i -X POST -H "Upload-Length: $(($(wc -c < "$MODEL")))" -H 'Upload-Metadata: task dHJpYWw=,round Mg==' "$uploads" |
          tr -d '\\r' | sed -n 's|^[Ll]ocation:.*[ /]||p')
        head -c 1000 "$MODEL" | part 0
        tail -c +1001 "$MODEL" | part 1000
        """);
    withToken("lead", "round", "complete", "--round", 2).assertSucceeded();
    assertIsTheModel(withToken("north", "result", "--round", 2));
    assertThat(withToken("lead", "history", "--json").assertSucceeded().out()).contains("members");
    withLogin("inviter", "revoke", "--client", "north").assertSucceeded();
    withToken("north", "result", "--round", 2).assertRefused("revoked");
  }

  private void assertNoLoginMayDoAnothersWork() {
    for (String user : new String[] {"job", "gateway", "coordinator"}) {
      withLogin(user, "invite", "--client", "more").assertRefused("uthoriz");
    }
    withLogin("gateway", "verify", "--round", 2).assertRefused("uthoriz");
    withLogin("inviter", "result", "--round", 2).assertRefused("uthoriz");
    withLogin("coordinator", "send", "--no-wait", "--round", 3, model).assertRefused("uthoriz");
  }

  /** The launcher, and Kafka's two tools by the names of its scripts. */
  private void installCommands(GuideShell guide) throws IOException {
    Path bin = Files.createDirectory(folder.resolve("bin"));
    Map<String, String> tools =
        Map.of(
            "kafka-acls.sh", "org.apache.kafka.tools.AclCommand",
            "kafka-configs.sh", "kafka.admin.ConfigCommand");
    for (var tool : tools.entrySet()) {
      Path script =
          Files.writeString(
              bin.resolve(tool.getKey()),
              """
              #!/bin/sh
              CLASSPATH=$TOOLS exec "$JAVA_HOME/bin/java" $JAVA_OPTS "-Dfedstream.log=$FEDSTREAM_LOG" %s "$@"
              """
                  .formatted(tool.getValue()));
      assertThat(script.toFile().setExecutable(true)).isTrue();
    }
    guide.export(
        Map.of(
            "PATH",
                String.join(
                    File.pathSeparator,
                    bin.toString(),
                    REPOSITORY.resolve("local-cluster").toString(),
                    System.getenv("PATH")),
            "TOOLS", System.getProperty("java.class.path"),
            "JAVA_HOME", System.getProperty("java.home"),
            "JAVA_OPTS", QUICK,
            "FEDSTREAM_LOG", folder.resolve("fedstream.log")));
  }

  /** It borrows the gateway's certificate. Its superuser logs in by PLAIN, which needs no setup. */
  private EmbeddedBroker startSecuredBroker() throws IOException {
    String password = UUID.randomUUID().toString();
    String login =
        "org.apache.kafka.common.security.plain.PlainLoginModule required username=admin password=\"%s\""
            .formatted(password);
    Files.writeString(
        conf.resolve("admin.properties"),
        """
        security.protocol=SASL_SSL
        sasl.mechanism=PLAIN
        sasl.jaas.config=%s;
        ssl.truststore.type=PEM
        ssl.truststore.location=%s
        """
            .formatted(login, conf.resolve("ca.pem")));
    Map<String, String> settings = new HashMap<>();
    settings.put("listener.security.protocol.map", "PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT");
    settings.put("advertised.listeners", "PLAINTEXT://" + bootstrap);
    settings.put("inter.broker.listener.name", "PLAINTEXT");
    settings.put("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-512");
    settings.put("sasl.mechanism.inter.broker.protocol", "PLAIN");
    settings.put(
        "listener.name.plaintext.plain.sasl.jaas.config",
        login + " user_admin=\"" + password + "\";");
    settings.put(
        "listener.name.plaintext.scram-sha-512.sasl.jaas.config",
        "org.apache.kafka.common.security.scram.ScramLoginModule required;");
    settings.put("ssl.keystore.type", "PEM");
    settings.put("ssl.keystore.key", Files.readString(conf.resolve("gateway.key")));
    settings.put("ssl.keystore.certificate.chain", Files.readString(conf.resolve("gateway.pem")));
    settings.put("ssl.truststore.type", "PEM");
    settings.put("ssl.truststore.location", conf.resolve("ca.pem").toString());
    settings.put("authorizer.class.name", StandardAuthorizer.class.getName());
    settings.put("super.users", "User:admin;User:ANONYMOUS"); // The second is the controller.
    return EmbeddedBroker.start(folder.resolve("kafka"), kafkaPort, settings);
  }

  private void assertResultWasWritten() throws IOException {
    Path result = folder.resolve("result.safetensors");
    assertThat(result).hasSameBinaryContentAs(model);
    Files.delete(result);
  }

  private void assertIsTheModel(Run result) throws IOException {
    assertThat(Formats.SAFETENSORS.read(result.assertSucceeded().stdout()))
        .isEqualTo(Formats.SAFETENSORS.read(Bytes.wrap(Files.readAllBytes(model))));
  }

  private Run withToken(String client, Object... words) {
    return fedstream(
        words,
        "--url=https://localhost:" + port,
        "--ca-file=" + conf.resolve("ca.pem"),
        "--token-file=" + folder.resolve(client + ".token"));
  }

  private Run withLogin(String user, Object... words) {
    return fedstream(
        words, "--bootstrap=" + bootstrap, "--kafka-config=" + conf.resolve(user + ".properties"));
  }

  private static Run fedstream(Object[] words, Object... where) {
    return Run.fedstream(
        Stream.of(words, where, new Object[] {"--task=trial"}).flatMap(Stream::of).toArray());
  }
}

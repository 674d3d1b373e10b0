package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.FedstreamException;
import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.KafkaConfigFile;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.flink.FedstreamJob;
import io.fedstream.flink.JobSettings;
import io.fedstream.format.Formats;
import io.fedstream.kafka.SettingsLog;
import io.fedstream.kafka.Submission;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.metadata.authorizer.StandardAuthorizer;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.config.Configurator;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A broker with TLS, SASL and ACLs, on which each party has the rights that the docs give it. */
@Tag("slow")
class SecuredBrokerIT extends EndToEnd {
  private static final String MODULE =
      "org.apache.kafka.common.security.plain.PlainLoginModule required";

  private static final String SECRET = UUID.randomUUID().toString();
  private static final String KAFKA = "org.apache.kafka.common";

  private final String password = UUID.randomUUID().toString();
  private String bootstrap;

  /** As Flink's own logging does, where Kafka's clients list their settings. */
  @BeforeEach
  void logKafkaInFull() {
    Level before = LogManager.getLogger(KAFKA).getLevel();
    Configurator.setLevel(KAFKA, Level.INFO);
    closeLater(() -> Configurator.setLevel(KAFKA, before));
  }

  @Test
  void aSiteThatMayOnlyWriteUpdatesTakesPartAndCannotCloseTheRound(MiniCluster flink)
      throws Exception {
    makeCertificate();
    bootstrap =
        closeLater(EmbeddedBroker.start(folder.resolve("kafka"), 0, security())).bootstrap();
    grant(
        allow("job", AclOperation.ALL, PatternType.PREFIXED, ""),
        allow("site", AclOperation.WRITE, "updates"),
        allow("member", AclOperation.WRITE, "updates"),
        allow("member", AclOperation.READ, "receipts", "tasks", "results", "manifests"),
        allow("coordinator", AclOperation.WRITE, "commands"),
        allow("coordinator", AclOperation.READ, "events", "tasks", "results", "manifests"),
        allow("auditor", AclOperation.READ, "updates", "tasks", "results", "manifests"),
        allow("auditor", AclOperation.DESCRIBE, "commands"));
    Path job = login("job", password);
    Path site = login("site", password);
    Path member = login("member", password);
    Path coordinator = login("coordinator", password);
    Path stranger = login("stranger", "wrong");
    assertThatThrownBy(() -> define(submission(stranger)))
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining("Authentication failed");
    assertThatThrownBy(() -> define(submission(site)))
        .as("a login that may not create the topics")
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining("uthorization failed");
    Submission submission = submission(job);
    JobID id = join(flink.submitJob(define(submission).getStreamGraph().getJobGraph())).getJobID();
    closeLater(() -> join(flink.cancelJob(id).thenCompose(unused -> flink.requestJobResult(id))));
    try (SettingsLog log = new SettingsLog(submission)) {
      Wire.await("the job's settings").until(() -> log.find().isPresent());
    }
    Map<String, Tensor> model = Map.of("w", Tensor.ofFloats(Shape.of(1), 7));
    Path update =
        Files.write(folder.resolve("update.safetensors"), Formats.SAFETENSORS.toBytes(model));

    run(coordinator, "round", "start", "--like", update).assertSucceeded();
    run(site, "send", "--no-wait", "--client", "site", update).assertSucceeded();
    run(member, "send", "--client", "member", update).assertSucceeded();
    assertThat(run(member, "round", "status", "--client", "member").out()).contains("accepted");
    run(site, "round", "complete").assertRefused("uthoriz");
    run(site, "round", "abort").assertRefused("uthoriz");

    assertThat(run(coordinator, "round", "status").out()).contains("started: 2 included");
    run(coordinator, "round", "complete").assertSucceeded();
    assertThat(Formats.SAFETENSORS.read(run(member, "result").stdout())).isEqualTo(model);
    run(login("auditor", password), "verify", "--secret-file", folder.resolve("secret"))
        .assertSucceeded();
    assertEachLearnsWhatItMayOfAnOpenTransaction();
    String pages = pages(new Dashboard(join(flink.getRestAddress())), id);
    assertThat(pages).contains("Sequencer", "execution-config");
    assertThat(pages.contains(password)).as("the dashboard shows the password").isFalse();
    assertThat(pages.contains(SECRET)).as("the dashboard shows the secret").isFalse();
    String log = log();
    assertThat(log.contains("sasl.jaas.config = [hidden]")).as("the log lists settings").isTrue();
    assertThat(log.contains(password)).as("the log shows the password").isFalse();
    assertThat(log.contains(SECRET)).as("the log shows the secret").isFalse();
  }

  private void assertEachLearnsWhatItMayOfAnOpenTransaction() throws IOException {
    try (var refused = transactional("site");
        var producer = transactional("admin")) {
      assertThatThrownBy(refused::initTransactions).hasMessageContaining("uthoriz");
      producer.initTransactions();
      producer.beginTransaction();
      join(producer.send(new ProducerRecord<>("fedstream.updates", 1, "k", "v")));

      assertThat(transactionSeenBy("site")).contains("transaction holds up partition 1");
      assertThat(transactionSeenBy("auditor"))
          .contains("transaction of producer", "--start-offset");
      assertThat(transactionSeenBy("admin")).contains("transactional.id", "of-admin");
      producer.abortTransaction();
    }
  }

  private KafkaProducer<String, String> transactional(String user) throws IOException {
    Map<String, Object> settings = new HashMap<>(KafkaConfigFile.read(login(user, password)));
    settings.putAll(Map.of("bootstrap.servers", bootstrap, "transactional.id", "of-" + user));
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  private String transactionSeenBy(String user) throws IOException {
    Map<String, String> login = KafkaConfigFile.read(login(user, password));
    return String.join(
        "", OpenTransactions.of(Connection.to(bootstrap).withKafkaProperties(login)));
  }

  private static String pages(Dashboard dashboard, JobID id) {
    String job = "/jobs/" + id;
    List<String> paths = new ArrayList<>(List.of("/jobmanager/config", "/jobmanager/environment"));
    Stream.of("", "/config", "/jobmanager/config", "/plan", "/exceptions", "/checkpoints/config")
        .forEach(page -> paths.add(job + page));
    paths.addAll(dashboard.children(job, "vertices"));
    paths.addAll(dashboard.children("/taskmanagers", "taskmanagers"));
    return paths.stream().map(dashboard::page).collect(Collectors.joining());
  }

  private void makeCertificate() throws IOException, InterruptedException {
    Path keytool = Path.of(System.getProperty("java.home"), "bin", "keytool");
    String options = "-genkeypair -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1 -storepass";
    List<String> command = new ArrayList<>(List.of(keytool.toString()));
    command.addAll(List.of(options.split(" ")));
    command.addAll(List.of(password, "-keystore", keyStore()));
    assertThat(new ProcessBuilder(command).start().waitFor()).isZero();
  }

  private String keyStore() {
    return folder.resolve("broker.p12").toString();
  }

  private Map<String, String> security() {
    String users =
        Stream.of("admin", "job", "site", "member", "coordinator", "auditor")
            .map(user -> " user_" + user + "=\"" + password + "\"")
            .collect(Collectors.joining("", credentials("admin", password), ";"));
    Map<String, String> settings = new HashMap<>();
    settings.put("listener.security.protocol.map", "PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT");
    settings.put("inter.broker.listener.name", "PLAINTEXT");
    settings.put("sasl.enabled.mechanisms", "PLAIN");
    settings.put("sasl.mechanism.inter.broker.protocol", "PLAIN");
    settings.put("listener.name.plaintext.plain.sasl.jaas.config", users);
    for (String store : List.of("ssl.keystore", "ssl.truststore")) {
      settings.put(store + ".location", keyStore());
      settings.put(store + ".password", password);
    }
    settings.put("authorizer.class.name", StandardAuthorizer.class.getName());
    settings.put("super.users", "User:admin;User:ANONYMOUS"); // The second is the controller.
    return settings;
  }

  private static String credentials(String user, String secret) {
    return MODULE + " username=\"" + user + "\" password=\"" + secret + "\"";
  }

  private Path login(String user, String secret) throws IOException {
    return Files.writeString(
        folder.resolve(user + ".properties"),
        String.join(
            "\r\n",
            "\uFEFFsecurity.protocol = SASL_SSL",
            "ssl.truststore.location=" + keyStore() + " ",
            "ssl.truststore.password=" + password,
            "sasl.mechanism=PLAIN",
            "sasl.jaas.config=" + credentials(user, secret) + ";"));
  }

  @SafeVarargs
  private void grant(Stream<AclBinding>... groups) throws IOException {
    List<AclBinding> rights = Stream.of(groups).flatMap(group -> group).toList();
    Map<String, Object> settings = new HashMap<>(KafkaConfigFile.read(login("admin", password)));
    settings.put("bootstrap.servers", bootstrap);
    try (Admin admin = Admin.create(settings)) {
      join(admin.createAcls(rights).all());
      Wire.await("the ACLs")
          .until(
              () ->
                  join(admin.describeAcls(AclBindingFilter.ANY).values()).size() == rights.size());
    }
  }

  private static Stream<AclBinding> allow(String user, AclOperation operation, String... topics) {
    return Stream.of(topics).flatMap(topic -> allow(user, operation, PatternType.LITERAL, topic));
  }

  private static Stream<AclBinding> allow(
      String user, AclOperation operation, PatternType match, String topic) {
    return Stream.of(
        new AclBinding(
            new ResourcePattern(ResourceType.TOPIC, "fedstream." + topic, match),
            new AccessControlEntry("User:" + user, "*", operation, AclPermissionType.ALLOW)));
  }

  private Submission submission(Path login) throws IOException {
    Path secret = Files.writeString(folder.resolve("secret"), SECRET);
    return JobSettings.parse("--kafka-config", login.toString())
        .submission(bootstrap, secret, null);
  }

  private static StreamExecutionEnvironment define(Submission submission) {
    var env =
        new StreamExecutionEnvironment(Configuration.fromMap(Map.of("parallelism.default", "2")));
    FedstreamJob.define(env, submission);
    return env;
  }

  private Run run(Path login, Object... words) {
    Stream<Object> where =
        Stream.of("--bootstrap", bootstrap, "--kafka-config", login, "--task", "t", "--round", 1);
    return Run.fedstream(Stream.concat(Stream.of(words), where).toArray());
  }
}

package io.fedstream.crash;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import io.fedstream.client.SigningKey;
import io.fedstream.client.Starts;
import io.fedstream.client.Update;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.cluster.Child;
import io.fedstream.cluster.StateBackend;
import io.fedstream.format.Formats;
import io.fedstream.proto.Policy;
import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.secure.FixedPoint;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.secure.proto.HeldRound;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.bouncycastle.crypto.InvalidCipherTextException;
import org.bouncycastle.crypto.hpke.HPKE;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/**
 * One secure round, in which the job and a holder each get SIGKILL at every step. Meanwhile all
 * that the operator has is searched for what the sites hide.
 */
class SecureCrashInterop {
  private static final String TASK = "secure";
  private static final List<String> SITES = List.of("a", "b", "c");
  private static final List<String> HOLDERS = List.of("h1", "h2");
  private static final int ELEMENTS = 120_000;

  private final Map<String, Child> holders = new HashMap<>();
  private final Map<String, byte[]> secrets = new TreeMap<>();
  private int starts;

  @TempDir(cleanup = CleanupMode.ON_SUCCESS)
  Path folder;

  private Servers servers;
  private Connection kafka;
  private Path policy;

  @Test
  void theResultIsTheSameAndNothingOfASiteIsFound() throws IOException, InvalidCipherTextException {
    writePolicy();
    try (Servers running =
        new Servers(
            Files.createDirectory(folder.resolve("operator")),
            Servers.Layout.APART,
            StateBackend.HEAP,
            1)) {
      servers = running;
      servers.start();
      servers.awaitReady();
      kafka = Connection.to(servers.bootstrap()).withTimeout(Duration.ofMinutes(5));
      try (Coordinator lead = new Coordinator(kafka.withPolicy(policy))) {
        Start start = Starts.like(model("a")).setGoal(SITES.size()).setBase("none").build();
        lead.start(TASK, 1, start);
        playWithKills(lead);
        String killed = lead.round(TASK, 1).awaitManifest().getResult().getSha256();
        assertThat(found()).isEmpty();

        assertThat(saidBy("h1", SecureMessage::hasOffer))
            .hasSizeGreaterThan(1)
            .containsOnly(saidBy("h1", SecureMessage::hasOffer).get(0));
        assertThat(saidBy("h1", SecureMessage::hasAnswer))
            .hasSizeGreaterThan(2)
            .containsOnly(saidBy("h1", SecureMessage::hasAnswer).get(0));
        Run.fedstream("verify", "--bootstrap", servers.bootstrap(), "--task", TASK, "--round", 1)
            .assertSucceeded();
        lead.start(TASK, 2, start);
        SITES.forEach(site -> send(site, 2));
        assertThat(lead.round(TASK, 2).awaitManifest().getResult().getSha256())
            .hasSize(64)
            .isEqualTo(killed);
      }

      // The search does find what a plain update gives away.
      try (Sender sender = new Sender(kafka)) {
        sender.send(update("plain", "a", 1).withMetrics(Map.of("loss", lossOf("a"))));
      }
      assertThat(found()).contains("a's values", "a's weight as text", "a's loss as text");
    } finally {
      holders.values().forEach(Child::kill);
    }
  }

  /**
   * While the job is dead, the state still asks for what a holder has sent, so its successor
   * repeats it.
   */
  private void playWithKills(Coordinator lead) throws IOException, InvalidCipherTextException {
    servers.kill(Victim.JOB);
    holdUntilItHasSent("h1", "offer");
    holdUntilItHasSent("h1", "offer");
    holders.remove("h1").kill();
    holdUntilItHasSent("h2", "offer");
    holders.remove("h2").kill();
    servers.start();

    send("a", 1);
    send("b", 1);
    servers.awaitNextCheckpoint();
    servers.crash(Victim.JOB);
    send("c", 1);
    awaitSecure(lead, TaskState.SecureRound::hasRequest);
    learnSeeds();
    servers.awaitNextCheckpoint();
    assertThat(found()).isEmpty();

    servers.kill(Victim.JOB);
    holdUntilItHasSent("h1", "answer");
    holdUntilItHasSent("h1", "answer");
    servers.start();
    awaitSecure(lead, secure -> secure.getMissingAnswersList().equals(List.of("h2")));
    servers.awaitNextCheckpoint();
    assertThat(found()).isEmpty();

    servers.kill(Victim.JOB);
    holdUntilItHasSent("h2", "answer");
    servers.start();
  }

  private void holdUntilItHasSent(String id, String what) {
    Optional.ofNullable(holders.remove(id)).ifPresent(Child::kill);
    Child holder =
        Child.fedstream(
            folder.resolve("operator/holder-" + ++starts),
            Child.QUICK_START,
            "hold",
            "--bootstrap=" + servers.bootstrap(),
            "--policy=" + policy,
            "--key=" + keyOf(id),
            "--data-dir=" + folder.resolve(id));
    holders.put(id, holder);
    Patience.await(
        id + "'s " + what,
        () -> {
          holder.requireAlive();
          return holder.output().contains("sent the " + what);
        });
    assertThat(holder.output()).containsPattern("(?m)^ready");
  }

  private void awaitSecure(Coordinator lead, Predicate<TaskState.SecureRound> condition) {
    Patience.await(
        "the round's state", () -> condition.test(lead.state(TASK).getOpen().getSecure()));
  }

  private void send(String site, long round) {
    double weight = weightOf(site);
    secrets.put(site + "'s values", model(site).get("w").content().slice(4_000, 16).toArray());
    secrets.put(site + "'s weight as text", Double.toString(weight).getBytes(UTF_8));
    secrets.put(site + "'s weight", words(Double.doubleToLongBits(weight)));
    secrets.put(site + "'s loss as text", Double.toString(lossOf(site)).getBytes(UTF_8));
    secrets.put(site + "'s loss", words(Double.doubleToLongBits(lossOf(site))));
    FixedPoint fixedPoint = SecurePolicy.read(policy).fixedPoint();
    long units = (long) Math.rint(Math.scalb(weight, fixedPoint.weightBits()));
    secrets.put(site + "'s weight in units", words(units));
    secrets.put(
        site + "'s value in steps",
        words(
            (long)
                Math.rint(
                    model(site).get("w").doubleAt(1_000)
                        * Math.scalb(fixedPoint.weight(units), -fixedPoint.stepExponent()))));
    try (Sender sender =
        new Sender(kafka.withPolicy(policy).withJournal(folder.resolve("sites")))) {
      Map<String, Double> metrics = Map.of("loss", lossOf(site));
      sender.send(
          Update.ofScore(TASK, round, site, metrics)
              .withWeight(weight)
              .signedBy(SigningKey.read(keyOf(site))));
      assertThat(sender.deliver(update(TASK, site, round).withMetrics(metrics)).getAccepted())
          .isTrue();
    }
  }

  /** From the holders' folders and the documented form of a seal. */
  private void learnSeeds() throws IOException, InvalidCipherTextException {
    HPKE suite =
        new HPKE(
            HPKE.mode_base, HPKE.kem_X25519_SHA256, HPKE.kdf_HKDF_SHA256, HPKE.aead_AES_GCM256);
    for (String holder : HOLDERS) {
      HeldRound held =
          HeldRound.parseFrom(Files.readAllBytes(folder.resolve(holder).resolve("round")));
      for (String site : SITES) {
        for (SecureMessage message : saidBy(site, SecureMessage::hasTicket)) {
          String kind = message.getTicket().getScore() ? "score" : "update";
          byte[] key =
              (kind.equals("score") ? held.getScoresKey() : held.getUpdatesKey()).toByteArray();
          String info =
              Stream.of("fedstream-seal-1", message.getPolicy(), "1", kind, site, holder)
                  .map(part -> part.length() + ":" + part + ",")
                  .collect(Collectors.joining());
          ByteString seal = message.getTicket().getSeals(HOLDERS.indexOf(holder));
          byte[] seed =
              suite.open(
                  seal.substring(0, 32).toByteArray(),
                  suite.deserializePrivateKey(key, null),
                  info.getBytes(UTF_8),
                  new byte[0],
                  seal.substring(32).toByteArray(),
                  null,
                  null,
                  null);
          String name = site + "'s " + kind + " seed for " + holder;
          secrets.put(name, seed);
          secrets.put(name + " in hex", HexFormat.of().formatHex(seed).getBytes(UTF_8));
          secrets.put(name + " in base64", Arrays.copyOf(Base64.getEncoder().encode(seed), 40));
          secrets.put(holder + "'s key for " + kind + "s", key);
        }
      }
    }
    assertThat(secrets.keySet()).filteredOn(name -> name.endsWith(" in hex")).hasSize(12);
  }

  /**
   * Searches every topic as a consumer reads it, and every file: segments, checkpoints and logs.
   */
  private Set<String> found() {
    List<byte[]> places = new ArrayList<>();
    for (Topic topic : Topic.OF_JOB) {
      for (ConsumerRecord<byte[], byte[]> record : records(topic)) {
        places.add(Objects.requireNonNullElse(record.value(), new byte[0]));
        record.headers().forEach(header -> places.add(header.value()));
        places.add(Base64.getUrlDecoder().decode(Records.header(record, Headers.SECURE)));
      }
    }
    List<File> files = filesIn(folder.resolve("operator").toFile()).toList();
    assertThat(files)
        .extracting(File::getName)
        .contains("_metadata")
        .anyMatch(name -> name.endsWith("-up.log"));
    for (File file : files) {
      try {
        places.add(Files.readAllBytes(file.toPath()));
      } catch (IOException deletedMeanwhile) {
        assertThat(file).doesNotExist();
      }
    }
    Set<String> found = new TreeSet<>();
    for (byte[] place : places) {
      String text = new String(place, ISO_8859_1);
      secrets.keySet().stream()
          .filter(name -> text.contains(new String(secrets.get(name), ISO_8859_1)))
          .forEach(found::add);
    }
    return found;
  }

  /** Kafka's indexes hold only numbers, in large files that are mostly empty. */
  private static Stream<File> filesIn(File folder) {
    return Stream.ofNullable(folder.listFiles())
        .flatMap(Stream::of)
        .flatMap(file -> file.isDirectory() ? filesIn(file) : Stream.of(file))
        .filter(file -> !file.getName().endsWith("index"));
  }

  private List<SecureMessage> saidBy(String client, Predicate<SecureMessage> kind) {
    return records(Topic.UPDATES).stream()
        .filter(
            record ->
                Records.hasKey(record, client) && Records.header(record, Headers.ROUND).equals("1"))
        .map(
            record ->
                SecureMessages.unverified(
                    SecureMessages.ofHeader(Records.header(record, Headers.SECURE))))
        .filter(kind)
        .toList();
  }

  private List<ConsumerRecord<byte[], byte[]>> records(Topic topic) {
    List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
    try (Broker broker = new Broker(kafka);
        TopicReader reader = TopicReader.seeking(broker, topic)) {
      reader.seekToStart();
      var unused =
          reader.scan(
              record -> {
                records.add(record);
                return Optional.empty();
              });
    }
    return records;
  }

  private void writePolicy() throws IOException {
    Policy.Builder content = Policy.newBuilder().setTask(TASK).setMinMembers(3).addMetrics("loss");
    SITES.forEach(
        id ->
            content
                .addRosterBuilder()
                .setClient(id)
                .setMaxWeight(5000)
                .setPublicKey(SigningKey.create(keyOf(id))));
    HOLDERS.forEach(
        id -> content.addHoldersBuilder().setClient(id).setPublicKey(SigningKey.create(keyOf(id))));
    policy = Files.write(folder.resolve("policy.json"), Encoding.JSON.encode(content.build()));
  }

  private Update update(String task, String site, long round) {
    return Update.of(task, round, site, Bytes.wrap(Formats.SAFETENSORS.toBytes(model(site))))
        .withWeight(weightOf(site))
        .signedBy(SigningKey.read(keyOf(site)));
  }

  private Path keyOf(String id) {
    return folder.resolve(id + ".pem");
  }

  private static Map<String, Tensor> model(String site) {
    Random random = new Random(site.hashCode());
    float[] values = new float[ELEMENTS];
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextFloat(-1, 1);
    }
    return Map.of("w", Tensor.ofFloats(Shape.of(ELEMENTS), values));
  }

  /** With digits enough that no search finds it by chance. */
  private static double weightOf(String site) {
    return 1234.56789123 * (SITES.indexOf(site) + 1.1);
  }

  private static double lossOf(String site) {
    return Math.log(2 + SITES.indexOf(site));
  }

  private static byte[] words(long word) {
    return ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN).putLong(word).array();
  }
}

package io.fedstream.study;

import static io.fedstream.study.Script.TASK;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.client.Connection;
import io.fedstream.client.Sender;
import io.fedstream.client.SigningKey;
import io.fedstream.client.Update;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Keys;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.SignedHeaders;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.nio.file.Files;
import java.security.PrivateKey;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Sends what the script has each site send. Kafka has it all when a method returns. */
final class Sites implements AutoCloseable {
  static final String TENSOR = "w";

  private static final int CHUNKS = 4;

  private final Script script;
  private final Folder folder;
  private final Sender sender;

  /** For chunks far smaller than those of a {@link Sender}, and for stopping between them. */
  private final Producer<byte[], byte[]> plain;

  Sites(Script script, Folder folder, Connection connection) {
    this.script = script;
    this.folder = folder;
    this.sender = new Sender(connection);
    this.plain = new KafkaProducer<>(KafkaSettings.updateProducer(connection));
  }

  static void createKeys(Script script, Folder folder) throws IOException {
    for (int site = 0; site < script.sites(); site++) {
      for (String name :
          new TreeSet<>(List.of(script.keyName(1, site), script.keyName(script.rounds(), site)))) {
        Files.writeString(folder.publicKey(name), SigningKey.create(folder.privateKey(name)));
      }
    }
  }

  static Map<String, Tensor> model(float[] values) {
    return Map.of(TENSOR, Tensor.ofFloats(Shape.of(values.length), values));
  }

  /** Leaves the chunked uploads cut off. */
  void begin(int round) throws IOException {
    for (var entry : script.conduct(round).entrySet()) {
      int site = entry.getKey();
      switch (entry.getValue()) {
        case PROMPT, TWICE, EXCLUDED, OUTSIDER -> sender.send(update(round, site));
        case RESUMED, ABANDONED -> sendChunks(round, round, site, 0, 1);
        case REPLAYED -> sendChunks(round, round - 1, site, 0, 1, 2, 3);
        case OVERWEIGHT_FIRST ->
            sender.send(decoy(round, site).withWeight(script.maxWeight(round, site) + 1));
        case WRONG_KEY_FIRST ->
            sender.send(decoy(round, site).signedBy(key(script.wrongKeyName(round, site))));
        case EARLY, SLOW, LATE -> {}
      }
    }
    flush();
  }

  /** Leaves only the slow site to come. */
  void resume(int round) throws IOException {
    for (var entry : script.conduct(round).entrySet()) {
      int site = entry.getKey();
      switch (entry.getValue()) {
        case RESUMED -> sendChunks(round, round, site, 1, 3, 2);
        case TWICE -> sender.send(decoy(round, site));
        case OVERWEIGHT_FIRST, WRONG_KEY_FIRST -> sender.send(update(round, site));
        default -> {}
      }
    }
    flush();
  }

  void sendEarly(int round) {
    thoseWhoAre(Conduct.EARLY, round).forEach(site -> sender.send(update(round, site)));
    flush();
  }

  void sendLast(int round) {
    sender.send(update(round, Script.SLOW_SITE));
    flush();
  }

  void sendLate(int round) {
    for (int site : thoseWhoAre(Conduct.LATE, round)) {
      assertThat(sender.deliver(update(round, site)).getCause())
          .as("the receipt of %s after round %d", Script.name(site), round)
          .isEqualTo(Cause.LATE);
    }
  }

  @Override
  public void close() {
    plain.close();
    sender.close();
  }

  private List<Integer> thoseWhoAre(Conduct conduct, int round) {
    return script.conduct(round).entrySet().stream()
        .filter(entry -> entry.getValue() == conduct)
        .map(Map.Entry::getKey)
        .toList();
  }

  private Update update(int round, int site) {
    return signed(round, site, script.values(round, site));
  }

  /** Has other values, so that the result shows if it counted. */
  private Update decoy(int round, int site) {
    return signed(round, site, script.values(-round, site));
  }

  private Update signed(int round, int site, float[] values) {
    Bytes file = Bytes.wrap(Formats.SAFETENSORS.toBytes(model(values)));
    return Update.of(TASK, round, Script.name(site), file)
        .withWeight(script.weight(round, site))
        .signedBy(key(script.keyName(round, site)));
  }

  private SigningKey key(String name) {
    return SigningKey.read(folder.privateKey(name));
  }

  private void sendChunks(int round, int signedRound, int site, int... indexes) throws IOException {
    byte[] file = Formats.SAFETENSORS.toBytes(model(script.values(signedRound, site)));
    String client = Script.name(site);
    String weight = Double.toString(script.weight(signedRound, site));
    String sha256 = Sha256.of(file);
    PrivateKey key =
        Keys.privateKey(Files.readString(folder.privateKey(script.keyName(round, site))))
            .orElseThrow();
    String signature =
        new SignedHeaders(
                TASK,
                Integer.toString(signedRound),
                client,
                weight,
                CHUNKS,
                sha256,
                sha256,
                "",
                "",
                "")
            .sign(key);
    for (int i : indexes) {
      byte[] part =
          Arrays.copyOfRange(file, file.length * i / CHUNKS, file.length * (i + 1) / CHUNKS);
      var record = new ProducerRecord<>(Storage.name(Topic.UPDATES), client.getBytes(UTF_8), part);
      Map.of(
              "task", TASK,
              "round", Integer.toString(round),
              "weight", weight,
              "sha256", sha256,
              "signature", signature,
              "upload", sha256,
              "chunk", i + "/" + CHUNKS)
          .forEach((name, value) -> record.headers().add(name, value.getBytes(UTF_8)));
      var unused = plain.send(record); // A lost chunk shows in the manifest.
    }
  }

  private void flush() {
    plain.flush();
    sender.flush();
  }
}

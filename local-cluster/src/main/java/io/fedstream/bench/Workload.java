package io.fedstream.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.ChangeEncoder;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.SigningKey;
import io.fedstream.client.Starts;
import io.fedstream.client.Update;
import io.fedstream.client.UpdateRecords;
import io.fedstream.format.Format;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.CompressedForm;
import io.fedstream.wire.Headers;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;

/**
 * A round's worth of updates. Clients take turns among a few distinct ones.
 *
 * @param settings what its Start has besides the models' tensors
 * @param key with which every client signs, if any does
 */
public record Workload(
    String name,
    int clients,
    List<Map<String, Tensor>> models,
    List<Bytes> files,
    boolean hasDigests,
    Start settings,
    @Nullable SigningKey key) {
  static final String METRIC = "accuracy";

  private static final int DISTINCT = 4;
  private static final double HALF_A_LEVEL = 0.002;

  public static Workload large(Format format) {
    return of("large", 40, Shapes.resNet18(), format);
  }

  public static Workload small(Format format) {
    return of("small", 50_000, Shapes.even(4, 10_000), format);
  }

  static Workload of(String name, int clients, List<TensorSpec> tensors, Format format) {
    Random random = new Random(1);
    List<Map<String, Tensor>> models =
        Stream.generate(() -> model(tensors, random)).limit(DISTINCT).toList();
    return new Workload(
        name,
        clients,
        models,
        models.stream().map(model -> Bytes.wrap(format.toBytes(model))).toList(),
        true,
        Start.getDefaultInstance(),
        null);
  }

  public Workload withClients(int count) {
    return new Workload(name, count, models, files, hasDigests, settings, key);
  }

  /** As from a plain producer that leaves out the {@code crc32} header. */
  public Workload withoutDigests() {
    return new Workload(name, clients, models, files, false, settings, key);
  }

  /** Makes the key in that file. */
  Workload signed(Path keyFile) {
    String publicKey = SigningKey.create(keyFile);
    Start.Builder roster = settings.toBuilder();
    for (int client = 0; client < clients; client++) {
      roster.addRosterBuilder().setClient("client-" + client).setPublicKey(publicKey);
    }
    return new Workload(
        name, clients, models, files, hasDigests, roster.build(), SigningKey.read(keyFile));
  }

  Workload with(Start.Builder more) {
    return new Workload(name, clients, models, files, hasDigests, more.build(), key);
  }

  /** For the open round that has this Start. Each model's values become its change to the base. */
  Workload compressedFor(Start open) {
    CompressedForm form = CompressedForm.of(open.getCompression());
    List<Bytes> compressed =
        models.stream()
            .map(
                model ->
                    new ChangeEncoder(form, null, Spool.onHeap())
                        .encode(open.getTensorsList(), model, null))
            .toList();
    return new Workload(
        name,
        clients,
        models,
        compressed,
        hasDigests,
        settings.toBuilder().addAllTensors(open.getTensorsList()).build(),
        key);
  }

  long bytes() {
    return clients * files.get(0).size();
  }

  Start start() {
    return Starts.like(models.get(0))
        .mergeFrom(settings.toBuilder().clearTensors().build())
        .build();
  }

  /** The Start of a study with every client on its roster. Uploads its base. */
  Start study(Coordinator lead, String task, int lastRound) {
    Start.Builder start =
        start().toBuilder()
            .setBase(lead.putModel(task, files.get(0)))
            .setRepeat(Repeat.newBuilder().setLastRound(lastRound).setMetric(METRIC));
    for (int client = 0; client < clients; client++) {
      start.addRoster(Participant.newBuilder().setClient("client-" + client));
    }
    return start.build();
  }

  /**
   * The records that the Java client would send, addressed to {@code topic}. Chunks and digests are
   * made now, and shared among the clients.
   */
  List<ProducerRecord<byte[], byte[]>> records(
      Connection connection, String topic, String task, long round) {
    List<List<ProducerRecord<byte[], byte[]>>> templates = new ArrayList<>();
    for (int i = 0; i < DISTINCT; i++) {
      Update update = Update.of(task, round, "template", files.get(i)).withWeight(weight(i));
      templates.add(List.copyOf(new UpdateRecords(connection, update)));
    }
    if (!hasDigests) {
      templates.forEach(chunks -> chunks.forEach(chunk -> chunk.headers().remove(Headers.CRC32)));
    }
    List<ProducerRecord<byte[], byte[]>> records = new ArrayList<>();
    for (int client = 0; client < clients; client++) {
      byte[] id = ("client-" + client).getBytes(UTF_8);
      var template = templates.get(client % DISTINCT);
      var headed =
          key == null
              ? template
              : new UpdateRecords(connection, update(task, round, client).signedBy(key));
      for (int i = 0; i < template.size(); i++) {
        records.add(
            new ProducerRecord<>(
                topic, null, id, template.get(i).value(), headed.get(i).headers()));
      }
    }
    return records;
  }

  /** A fast wrong answer is no benchmark, so each tensor's last element is worked out here too. */
  void check(Map<String, Tensor> result, long members) {
    check(result, members, Map.of());
  }

  /** The same where changes to {@code base} were sent in 8 bits. */
  void check(Map<String, Tensor> result, long members, Map<String, Tensor> base) {
    checkCount(members);
    Set<String> changed =
        settings.getTensorsList().stream()
            .filter(TensorDeclaration::getCompressed)
            .map(TensorDeclaration::getName)
            .collect(Collectors.toSet());
    for (String tensor : models.get(0).keySet()) {
      double sum = 0;
      double weights = 0;
      for (int client = 0; client < clients; client++) {
        sum += weight(client) * last(models.get(client % DISTINCT), tensor);
        weights += weight(client);
      }
      boolean isChange = changed.contains(tensor);
      double expected = sum / weights + (isChange ? last(base, tensor) : 0);
      if (Math.abs(last(result, tensor) - expected) > (isChange ? HALF_A_LEVEL : 1e-7)) {
        throw new IllegalStateException("the mean of " + tensor + " is wrong");
      }
    }
  }

  void checkCount(long members) {
    if (members != clients) {
      throw new IllegalStateException(members + " of " + clients + " clients counted");
    }
  }

  private static double last(Map<String, Tensor> model, String name) {
    Tensor tensor = Objects.requireNonNull(model.get(name), name);
    return tensor.doubleAt(tensor.shape().elements() - 1);
  }

  Bytes file(int client) {
    return files.get(client % DISTINCT);
  }

  Update update(String task, long round, int client) {
    return Update.of(task, round, "client-" + client, file(client)).withWeight(weight(client));
  }

  static double weight(int client) {
    return 100 + client % DISTINCT;
  }

  private static Map<String, Tensor> model(List<TensorSpec> tensors, Random random) {
    Map<String, Tensor> model = new LinkedHashMap<>();
    for (TensorSpec tensor : tensors) {
      float[] values = new float[Math.toIntExact(tensor.shape().elements())];
      for (int i = 0; i < values.length; i++) {
        values[i] = random.nextFloat() - (tensor.name().endsWith("running_var") ? 0 : 0.5f);
      }
      model.put(
          tensor.name(),
          tensor.dtype().isFloat()
              ? Tensor.ofFloats(tensor.shape(), values)
              : Tensor.ofLongs(tensor.shape(), 1000));
    }
    return model;
  }
}

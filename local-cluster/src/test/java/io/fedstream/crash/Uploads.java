package io.fedstream.crash;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.format.Formats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The updates of one round, and their mean. All are whole numbers, so sums are exact. */
final class Uploads {
  static final int CLIENTS = 10;
  static final String FIRST_CLIENT = "client-0";

  private static final int ELEMENTS = 400_000;
  private static final int CHUNKS = 3;

  private final long round;
  private final Random random;
  private final double[] sums = new double[ELEMENTS];
  private final List<float[]> updates = new ArrayList<>();
  private final Map<String, Double> weights = new LinkedHashMap<>();
  private final List<ProducerRecord<String, byte[]>> chunks = new ArrayList<>();

  Uploads(long round, long seed) {
    this.round = round;
    this.random = new Random(seed);
    for (int i = 0; i < CLIENTS; i++) {
      add("client-" + i, i == 0 ? 0 : random.nextInt(2));
    }
    Collections.shuffle(chunks, random);
  }

  static Map<String, Tensor> blankModel() {
    return model(new float[ELEMENTS]);
  }

  /** Of all clients, in no order. */
  List<ProducerRecord<String, byte[]>> chunks() {
    return chunks;
  }

  /** Whether the first {@code count} chunks leave an upload begun and unfinished. */
  boolean isMidUpload(int count) {
    return weights.keySet().stream()
        .mapToLong(id -> chunks.stream().limit(count).filter(c -> c.key().equals(id)).count())
        .anyMatch(sent -> sent > 0 && sent < CHUNKS);
  }

  /** Has other values than the client's first update, so it cannot make up for losing that. */
  List<ProducerRecord<String, byte[]>> secondUpdateInAnotherPartition() {
    return split(FIRST_CLIENT, 1, "second", noise(), 1);
  }

  Map<String, Double> weights() {
    return weights;
  }

  Map<String, Tensor> mean() {
    double total = weights.values().stream().mapToDouble(Double::doubleValue).sum();
    float[] mean = new float[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) {
      mean[i] = (float) (sums[i] / total);
    }
    return model(mean);
  }

  Map<String, Tensor> median() {
    float[] median = new float[ELEMENTS];
    float[] column = new float[CLIENTS];
    for (int i = 0; i < ELEMENTS; i++) {
      for (int client = 0; client < CLIENTS; client++) {
        column[client] = updates.get(client)[i];
      }
      Arrays.sort(column);
      median[i] = (column[CLIENTS / 2 - 1] + column[CLIENTS / 2]) / 2;
    }
    return model(median);
  }

  private void add(String client, int partition) {
    float[] values = noise();
    double weight = random.nextInt(1, 10);
    weights.put(client, weight);
    updates.add(values);
    for (int i = 0; i < ELEMENTS; i++) {
      sums[i] += weight * values[i];
    }
    chunks.addAll(split(client, partition, "first", values, weight));
  }

  private List<ProducerRecord<String, byte[]>> split(
      String client, int partition, String upload, float[] values, double weight) {
    byte[] file = Formats.SAFETENSORS.toBytes(model(values));
    List<ProducerRecord<String, byte[]>> records = new ArrayList<>();
    for (int i = 0; i < CHUNKS; i++) {
      byte[] part =
          Arrays.copyOfRange(file, file.length * i / CHUNKS, file.length * (i + 1) / CHUNKS);
      var record = new ProducerRecord<>(Traffic.name(Topic.UPDATES), partition, client, part);
      Map.of(
              "task",
              Traffic.TASK,
              "round",
              round,
              "weight",
              weight,
              "upload",
              upload,
              "chunk",
              i + "/" + CHUNKS)
          .forEach((name, value) -> record.headers().add(name, value.toString().getBytes(UTF_8)));
      records.add(record);
    }
    return records;
  }

  private float[] noise() {
    float[] values = new float[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) {
      values[i] = random.nextInt(100_000);
    }
    return values;
  }

  private static Map<String, Tensor> model(float[] values) {
    return Map.of("w", Tensor.ofFloats(Shape.of(ELEMENTS), values));
  }
}

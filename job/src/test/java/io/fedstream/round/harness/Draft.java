package io.fedstream.round.harness;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.format.Formats;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Headers;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** An update as a plain producer would write it: by default for round 1, into partition 0. */
@SuppressWarnings("ArrayRecordComponent") // The bytes are shared, never compared or changed.
public record Draft(String client, int partition, byte[] value, Map<String, String> headers) {
  public static Draft of(String client, byte[] value) {
    return new Draft(client, 0, value, Map.of(Headers.TASK, Rig.TASK, Headers.ROUND, "1"));
  }

  public static Draft of(String client, Map<String, Tensor> tensors) {
    return of(client, Formats.SAFETENSORS.toBytes(tensors)).with(Headers.FORMAT, "safetensors");
  }

  /** Holds the one tensor of {@link Starts}' rounds. */
  public static Draft update(String client, float... values) {
    return of(client, Map.of("w", Tensor.ofFloats(Shape.of(values.length), values)));
  }

  /** {@code metrics} is JSON, with single quotes for double ones. */
  public static Draft score(String client, String metrics) {
    return of(client, new byte[0])
        .with(Headers.TYPE, Headers.TYPE_SCORE)
        .with(Headers.METRICS, metrics.replace('\'', '"'));
  }

  public Draft to(int otherPartition) {
    return new Draft(client, otherPartition, value, headers);
  }

  public Draft round(long round) {
    return with(Headers.ROUND, round);
  }

  public Draft weight(Object weight) {
    return with(Headers.WEIGHT, weight);
  }

  public Draft with(String header, Object text) {
    Map<String, String> changed = new LinkedHashMap<>(headers);
    changed.put(header, text.toString());
    return new Draft(client, partition, value, changed);
  }

  public Draft without(String header) {
    Map<String, String> changed = new LinkedHashMap<>(headers);
    changed.remove(header);
    return new Draft(client, partition, value, changed);
  }

  public List<Draft> chunks(String upload, int count) {
    return IntStream.range(0, count)
        .mapToObj(
            i ->
                new Draft(client, partition, part(i, count), headers)
                    .with(Headers.UPLOAD, upload)
                    .with(Headers.CHUNK, i + "/" + count))
        .toList();
  }

  byte[] key() {
    return client.getBytes(UTF_8);
  }

  List<LogRecord.Header> recordHeaders() {
    return headers.entrySet().stream()
        .map(header -> MemoryBroker.header(header.getKey(), header.getValue()))
        .toList();
  }

  private byte[] part(long index, int count) {
    return Arrays.copyOfRange(
        value, (int) (value.length * index / count), (int) (value.length * (index + 1) / count));
  }
}

package io.fedstream.large;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongToDoubleFunction;

/**
 * A float32 model whose values are computed, and never held. One tensor has nine tenths of them.
 * They look random, so that nothing compresses them, and their weighted sums are exact in float64.
 */
public record Model(long elements) {
  private static final int LAYERS = 20;
  private static final int PAGE = 1 << 18;

  static int weight(int client) {
    return 1 + client % 7;
  }

  /** Every other client lists its tensors in another order. */
  public Map<String, Tensor> update(int client) {
    Map<String, Tensor> tensors = client % 2 == 0 ? new LinkedHashMap<>() : new TreeMap<>();
    long first = 0;
    for (Map.Entry<String, Long> size : sizes().entrySet()) {
      tensors.put(size.getKey(), tensor(client, first, size.getValue()));
      first += size.getValue();
    }
    return tensors;
  }

  public Bytes bytes(int client) {
    return Bytes.wrap(Formats.SAFETENSORS.toBytes(update(client)));
  }

  Path write(int client, Path file) {
    try (OutputStream out = Files.newOutputStream(file)) {
      Formats.SAFETENSORS.write(update(client), out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return file;
  }

  void assertIsMean(int clients, Map<String, Tensor> result) {
    assertValues(result, index -> mean(clients, index));
  }

  void assertIsMedian(int clients, Map<String, Tensor> result) {
    double[] column = new double[clients];
    assertValues(
        result,
        index -> {
          Arrays.setAll(column, client -> value(client, index));
          Arrays.sort(column);
          return (float) ((column[(clients - 1) / 2] + column[clients / 2]) / 2);
        });
  }

  /** Compares every value, bit for bit. */
  private void assertValues(Map<String, Tensor> result, LongToDoubleFunction expected) {
    assertThat(result.keySet()).containsExactlyElementsOf(sizes().keySet());
    long index = 0;
    byte[] page = new byte[PAGE];
    for (Map.Entry<String, Long> size : sizes().entrySet()) {
      Tensor tensor = result.get(size.getKey());
      assertThat(tensor.toString()).isEqualTo("float32 [" + size.getValue() + "]");
      for (long at = 0; at < tensor.content().size(); at += PAGE) {
        int length = (int) Math.min(PAGE, tensor.content().size() - at);
        tensor.content().copyTo(at, page, 0, length);
        ByteBuffer values = ByteBuffer.wrap(page, 0, length).order(ByteOrder.LITTLE_ENDIAN);
        for (; values.hasRemaining(); index++) {
          float actual = values.getFloat();
          if (actual != expected.applyAsDouble(index)) {
            throw new AssertionError(
                "value " + index + " is " + actual + ", not " + expected.applyAsDouble(index));
          }
        }
      }
    }
    assertThat(index).isEqualTo(elements);
  }

  private Map<String, Long> sizes() {
    Map<String, Long> sizes = new LinkedHashMap<>();
    long layer = elements / 10 / LAYERS;
    sizes.put("wide", elements - LAYERS * layer);
    for (int i = 0; i < LAYERS; i++) {
      sizes.put("layer." + i, layer);
    }
    return sizes;
  }

  private static Tensor tensor(int client, long first, long count) {
    Bytes content =
        Bytes.computed(
            count * Float.BYTES,
            PAGE,
            (page, number) -> {
              ByteBuffer out = ByteBuffer.wrap(page).order(ByteOrder.LITTLE_ENDIAN);
              for (long i = first + (long) number * (PAGE / Float.BYTES); out.hasRemaining(); i++) {
                out.putFloat(value(client, i));
              }
            });
    return Tensor.of(DType.FLOAT32, Shape.of(count), content);
  }

  private static float mean(int clients, long index) {
    double sum = 0;
    double weights = 0;
    for (int client = 0; client < clients; client++) {
      sum += (double) weight(client) * value(client, index);
      weights += weight(client);
    }
    return (float) (sum / weights);
  }

  /** A multiple of 2^-23 from -1 to 1. */
  private static float value(int client, long index) {
    long mixed = (index + ((long) client << 40) + 1) * 0x9e3779b97f4a7c15L;
    return (((mixed ^ (mixed >>> 31)) * 0xd6e8feb86659fd93L) >> 40) * 0x1p-23f;
  }
}

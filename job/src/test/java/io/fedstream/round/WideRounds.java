package io.fedstream.round;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Manifest;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Two rounds of a model that spans several slices, noise blocks and chunks, under any rule. */
final class WideRounds {
  private static final int CLIENTS = 9;

  private WideRounds() {}

  /**
   * {@code settings} may name the base as BASE. {@code work} runs the job once a round is closed.
   */
  static void play(Rig rig, String settings, Runnable work) {
    String base = rig.putModel(model(99));
    for (int round = 1; round <= 2; round++) {
      String given =
          round == 1
              ? settings.replace("BASE", "'base': '" + base + "'")
              : settings.replace(", BASE", "");
      assertThat(rig.ask(round, Starts.like(model(0), given)).getMessage()).isEmpty();
      List<List<Draft>> uploads = new ArrayList<>();
      for (int client = 0; client < CLIENTS; client++) {
        Format format = client % 3 == 0 ? Formats.NPZ : Formats.SAFETENSORS;
        uploads.add(
            Draft.of("c" + client * 4 % CLIENTS, format.toBytes(model(10 * round + client)))
                .round(round)
                .to(client % rig.broker().lanes())
                .weight(client * 0.7)
                .with(Headers.METRICS, "{\"train_loss\": " + (1 + client) + "}")
                .chunks("u", 2 + client % 4));
      }
      for (int chunk = 5; chunk >= 0; chunk--) {
        for (List<Draft> upload : uploads) {
          if (chunk < upload.size()) {
            rig.send(upload.get(chunk));
          }
        }
      }
      rig.command(round, Rig.COMPLETE);
      work.run();
    }
  }

  /** Covers result, optimiser state, norms and selection of both rounds. */
  static String digest(Rig rig) {
    StringBuilder all = new StringBuilder();
    for (int round = 1; round <= 2; round++) {
      Manifest manifest = rig.out().manifest(round);
      assertThat(manifest.getMessage()).isEmpty();
      all.append(manifest.getResult().getSha256())
          .append(manifest.getState().getSha256())
          .append(manifest.getSelectedList());
      manifest
          .getMembersList()
          .forEach(member -> all.append(Double.doubleToLongBits(member.getNorm())));
    }
    return Sha256.of(all.toString().getBytes(UTF_8)).substring(0, 16);
  }

  private static Map<String, Tensor> model(int seed) {
    Random random = new Random(seed);
    Map<String, Tensor> model = new LinkedHashMap<>();
    model.put("z", tensor(DType.FLOAT16, 1_003, random));
    model.put("wide", tensor(DType.FLOAT32, 70_001, random));
    model.put("count", Tensor.ofLongs(Shape.of(3), seed, 3L * seed, -seed));
    model.put("none", tensor(DType.FLOAT32, 0, random));
    model.put("a", tensor(DType.FLOAT64, 20_002, random));
    return model;
  }

  private static Tensor tensor(DType dtype, int elements, Random random) {
    ByteBuffer out = ByteBuffer.allocate(elements * dtype.size()).order(ByteOrder.LITTLE_ENDIAN);
    while (out.hasRemaining()) {
      Floats.put(dtype, random.nextDouble() - 0.5, out);
    }
    return Tensor.of(dtype, Shape.of(elements), Bytes.wrap(out.array()));
  }
}

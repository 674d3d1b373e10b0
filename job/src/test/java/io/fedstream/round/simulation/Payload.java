package io.fedstream.round.simulation;

import com.google.protobuf.ByteString;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Compression;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Sha256;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The bytes of an update, and what they mean. All come from one fixed catalogue, so the model needs
 * none of the job's parsers.
 *
 * @param weightTensor null if it holds none
 * @param compression null unless its values are a compressed change
 */
record Payload(
    ByteString bytes,
    String format,
    String sha256,
    List<Float> values,
    @Nullable Float weightTensor,
    @Nullable Compression compression,
    Cause fault) {
  static final String TENSOR = "w";
  static final String WEIGHT_TENSOR = "n";
  static final int ELEMENTS = 2;
  static final int MAX_CHANGE = 8;
  static final List<Compression> COMPRESSIONS =
      List.of(
          Compression.newBuilder().setInt8(Compression.Int8.getDefaultInstance()).build(),
          Compression.newBuilder().setTopK(Compression.TopK.newBuilder().setShare(0.5)).build());

  /** The first element is small. In the second, the order of addition changes the result. */
  private static final float[] CANCELLING = {0x1p60f, -0x1p60f, 3};

  private static final List<Payload> PLAIN = new ArrayList<>();
  private static final List<Payload> WEIGHTED = new ArrayList<>();
  private static final List<Payload> TAME = new ArrayList<>();
  private static final List<Payload> COMPRESSED = new ArrayList<>();
  private static final Map<ByteString, Payload> BY_BYTES = new HashMap<>();

  static {
    RandomGenerator random = new SplittableRandom(0);
    for (int i = 0; i < 128; i++) {
      float cancelling = CANCELLING[i % CANCELLING.length];
      PLAIN.add(create(i, 1 + i, cancelling, null, random));
      TAME.add(create(i, random.nextFloat(-9, 9), random.nextFloat(-9, 9), null, random));
      WEIGHTED.add(create(i, 1 + i, cancelling, (float) random.nextInt(12), random));
    }
    for (int i = 0; i < 64; i++) {
      COMPRESSED.add(compressed(COMPRESSIONS.get(i % 2), i < 8, random));
    }
    COMPRESSED.forEach(payload -> BY_BYTES.put(payload.bytes(), payload));
    PLAIN.forEach(payload -> BY_BYTES.put(payload.bytes(), payload));
    TAME.forEach(payload -> BY_BYTES.put(payload.bytes(), payload));
    WEIGHTED.forEach(payload -> BY_BYTES.put(payload.bytes(), payload));
  }

  /**
   * Now and then it lacks the weight tensor that the rule needs, or has one that it does not. Tame
   * values suit norms, distances and optimisers, where one huge element would hide the other.
   */
  static Payload draw(SimulatedRule rule, boolean isTame, RandomGenerator random) {
    List<Payload> unweighted = isTame ? TAME : PLAIN;
    List<Payload> from =
        rule.takesWeightTensor() == (random.nextInt(16) > 0) ? WEIGHTED : unweighted;
    return from.get(random.nextInt(from.size()));
  }

  /** Now and then it is of the other kind. */
  static Payload drawCompressed(Compression wanted, RandomGenerator random) {
    int kind = (COMPRESSIONS.indexOf(wanted) + (random.nextInt(16) == 0 ? 1 : 0)) % 2;
    return COMPRESSED.get(2 * random.nextInt(COMPRESSED.size() / 2) + kind);
  }

  private static Payload compressed(Compression kind, boolean isBad, RandomGenerator random) {
    byte[] levels = {(byte) random.nextInt(), (byte) random.nextInt()};
    float[] changes = {levels[0] / 16f, levels[1] / 16f};
    Map<String, Tensor> parts = new LinkedHashMap<>();
    if (kind.hasInt8()) {
      parts.put("int8/w", Tensor.of(DType.INT8, Shape.of(ELEMENTS), Bytes.wrap(levels)));
      parts.put("scales/w", Tensor.ofFloats(Shape.of(1), isBad ? -1 : 1 / 16f));
    } else {
      int index = random.nextInt(ELEMENTS);
      changes[1 - index] = 0;
      parts.put("values/w", Tensor.ofFloats(Shape.of(1), changes[index]));
      parts.put(
          "indices/w",
          Tensor.of(
              DType.UINT16,
              Shape.of(1),
              Bytes.wrap(new byte[] {(byte) (isBad ? ELEMENTS : index), 0})));
    }
    byte[] bytes = Formats.SAFETENSORS.toBytes(parts);
    Cause fault = !isBad ? Cause.NO_CAUSE : kind.hasInt8() ? Cause.BAD_SCALE : Cause.BAD_INDEX;
    return new Payload(
        ByteString.copyFrom(bytes),
        "safetensors",
        Sha256.of(bytes),
        List.of(changes[0], changes[1]),
        null,
        kind,
        fault);
  }

  static @Nullable Payload of(ByteString bytes) {
    return BY_BYTES.get(bytes);
  }

  private static Payload create(
      int number, float first, float second, @Nullable Float weight, RandomGenerator random) {
    Cause fault =
        switch (number % 32) {
          case 0, 1 -> Cause.NOT_FINITE;
          case 2 -> Cause.WRONG_SHAPE;
          case 3 -> Cause.UNREADABLE;
          default -> Cause.NO_CAUSE;
        };
    float[] values = new float[fault == Cause.WRONG_SHAPE ? ELEMENTS + 1 : ELEMENTS];
    values[0] = first;
    values[1] = fault == Cause.NOT_FINITE ? Float.NaN : second;
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    tensors.put(TENSOR, Tensor.ofFloats(Shape.of(values.length), values));
    if (weight != null) {
      tensors.put(WEIGHT_TENSOR, Tensor.ofFloats(Shape.of(1), weight));
    }
    Format format = format(random);
    ByteString bytes = ByteString.copyFrom(format.toBytes(tensors));
    if (fault == Cause.UNREADABLE) {
      bytes = bytes.substring(0, bytes.size() - 7);
    }
    String sha256 = Sha256.of(bytes.toByteArray());
    return new Payload(
        bytes, format.name(), sha256, List.of(values[0], values[1]), weight, null, fault);
  }

  /** Mostly the format that is quickest to read and write, since formats have their own tests. */
  static Format format(RandomGenerator random) {
    return switch (random.nextInt(32)) {
      case 0 -> Formats.TF_CHECKPOINT;
      case 1, 2 -> Formats.SAFETENSORS;
      default -> Formats.FCP_CHECKPOINT;
    };
  }
}

package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.format.FieldReader;
import io.fedstream.format.Framing;
import io.fedstream.format.Specs;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The list of a V1 checkpoint's tensors.
 *
 * <pre>
 * SavedTensorSliceMeta { 1 tensor: repeated SavedSliceMeta, 2 versions: VersionDef }
 * SavedSliceMeta       { 1 name, 2 shape: { 2 dim: repeated { 1 size } }, 3 type, 4 slice: repeated }
 * VersionDef           { 1 producer, 2 min_consumer, 3 bad_consumers: repeated }
 * </pre>
 */
public final class V1Metadata {
  private static final int TENSOR = 1;
  private static final int VERSIONS = 2;
  private static final int NAME = 1;
  private static final int SHAPE = 2;
  private static final int TYPE = 3;
  private static final int SLICE = 4;
  private static final int DIM = 2;
  private static final int DIM_SIZE = 1;
  private static final int PRODUCER = 1;
  private static final int MIN_CONSUMER = 2;
  private static final int BAD_CONSUMERS = 3;
  private static final int OUR_VERSION = 1;

  record Entry(TensorSpec spec, List<V1Slice> slices) {}

  private final Map<String, Entry> entries = new LinkedHashMap<>();
  private int sliceCount;

  private V1Metadata() {}

  /** Reads the value of the empty key. */
  static List<Entry> read(Bytes value) {
    checkSize(value.size());
    V1Metadata metadata = new V1Metadata();
    for (FieldReader fields = new FieldReader(V1Table.reader(value));
        fields.next(V1Format.META); ) {
      metadata.readMeta(fields.message());
    }
    return List.copyOf(metadata.entries.values());
  }

  public static void checkSize(long size) {
    Limits.check("the size of the checkpoint's metadata", size, Limits.MAX_HEADER_BYTES);
  }

  private void readMeta(FieldReader meta) {
    while (meta.next()) {
      if (meta.isDelimited(TENSOR)) {
        Limits.checkRoom("tensors", entries.size(), Limits.MAX_TENSORS);
        Entry entry = readTensor(meta.message());
        if (entries.put(entry.spec().name(), entry) != null) {
          throw V1Format.damaged(Specs.label(entry.spec().name()) + " is listed twice");
        }
      } else if (meta.isDelimited(VERSIONS)) {
        checkVersions(meta.message());
      }
    }
  }

  private Entry readTensor(FieldReader tensor) {
    String name = "";
    long type = 0;
    List<Long> dimensions = new ArrayList<>();
    List<V1Slice> slices = new ArrayList<>();
    while (tensor.next()) {
      if (tensor.isDelimited(NAME)) {
        name = Specs.readName(tensor.value());
      } else if (tensor.isDelimited(SHAPE)) {
        readDimensions(tensor.message(), dimensions);
      } else if (tensor.isVarint(TYPE)) {
        type = tensor.varint();
      } else if (tensor.isDelimited(SLICE)) {
        Limits.checkRoom("slices", sliceCount++, Limits.MAX_SLICES);
        slices.add(V1Slice.read(tensor.message()));
      }
    }
    return new Entry(
        new TensorSpec(name, dtype(name, type), Specs.shape(name, dimensions)), slices);
  }

  private static DType dtype(String name, long type) {
    return DataTypes.numbered(type)
        .orElseThrow(
            () ->
                FedstreamException.invalid(
                    Specs.label(name) + " has the unsupported TensorFlow dtype number " + type));
  }

  /** Reads a TensorShapeProto, which V2 checkpoints have too. */
  static void readDimensions(FieldReader shape, List<Long> dimensions) {
    while (shape.next(DIM)) {
      Specs.addDimension(dimensions, shape.message().lastVarint(DIM_SIZE));
    }
  }

  static Framing shape(Shape shape) {
    Framing message = new Framing();
    shape.dimensions().forEach(size -> message.message(DIM, new Framing().number(DIM_SIZE, size)));
    return message;
  }

  private static void checkVersions(FieldReader versions) {
    while (versions.next()) {
      if (versions.isVarint(MIN_CONSUMER) && versions.varint() > OUR_VERSION) {
        throw V1Format.damaged("it asks for a reader of the unknown version " + versions.varint());
      }
      if (versions.isRepeated(BAD_CONSUMERS, FieldReader.VARINT)) {
        for (ByteReader banned = versions.value(); banned.hasRemaining(); ) {
          if (banned.varint() == OUR_VERSION) {
            throw V1Format.damaged("it rules out readers of version 1, the only version there is");
          }
        }
      }
    }
  }

  /** The value of the empty key, for tensors that are stored whole. */
  public static Framing of(List<TensorSpec> tensors) {
    Framing meta = new Framing();
    for (TensorSpec tensor : tensors) {

      meta.message(
          TENSOR,
          new Framing()
              .string(NAME, tensor.name())
              .message(SHAPE, shape(tensor.shape()))
              .number(TYPE, DataTypes.number(tensor.dtype()))
              .message(SLICE, V1Slice.whole(tensor.shape())));
    }
    meta.message(VERSIONS, new Framing().number(PRODUCER, OUR_VERSION));
    return new Framing().message(V1Format.META, meta);
  }
}

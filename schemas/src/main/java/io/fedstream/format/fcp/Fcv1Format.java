package io.fedstream.format.fcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.format.FieldReader;
import io.fedstream.format.FileFormat;
import io.fedstream.format.Framing;
import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.format.RawLayout;
import io.fedstream.format.Skeleton;
import io.fedstream.format.Specs;
import io.fedstream.format.tensorflow.DataTypes;
import io.fedstream.proto.Code;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.StringContent;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * FCP's own checkpoint. The status codes are those of FCP's parser.
 *
 * <pre>
 * "FCv1"
 * for each tensor: varint name length (above 0), name, varint message length, TensorProto
 * a name length of 0; FCP writes four zero bytes and reads one
 * </pre>
 */
public final class Fcv1Format extends FileFormat {
  private static final byte[] MAGIC = "FCv1".getBytes(UTF_8);
  private static final int TERMINATOR_BYTES = 4;

  // Protobuf's limit, less room for the dtype and the shape.
  private static final long MAX_CONTENT = Integer.MAX_VALUE - 1024;

  // Fields of FCP's TensorProto and TensorShapeProto.
  private static final int DTYPE = 1;
  private static final int SHAPE = 2;
  private static final int CONTENT = 4;
  private static final int DIM_SIZES = 1;

  private record Stored(TensorSpec spec, Range content) {}

  public Fcv1Format() {
    super("fcp-checkpoint", ".fcv1");
  }

  @Override
  protected boolean startsLike(Bytes file) {
    return file.matches(0, MAGIC, 0, MAGIC.length);
  }

  /** Another version, or a file that ends inside the header. */
  @Override
  protected boolean showsTraces(Bytes file) {
    return file.size() > 0
        && file.matches(0, MAGIC, 0, (int) Math.min(file.size(), MAGIC.length - 1L));
  }

  @Override
  public Layout scan(Bytes file) {
    ByteReader in = new ByteReader(file, Fcv1Format::damaged);
    in.skip(MAGIC.length, "the header");
    if (!startsLike(file)) {
      throw FedstreamException.invalid("not an FCv1 checkpoint: it does not start with 'FCv1'");
    }
    Map<String, Stored> firstByName = new LinkedHashMap<>();
    List<Range> data = new ArrayList<>();
    int records = 0;
    for (long length = nameLength(in); length != 0; length = nameLength(in)) {
      Limits.checkRoom("tensors", records++, Limits.MAX_TENSORS);
      String name = Specs.readName(in.take(length, "a tensor's name"));
      Stored stored = readTensor(name, in.take(in.varint(), Specs.label(name)), file);
      firstByName.putIfAbsent(name, stored);
      // The bytes of strings decide whether the file is valid, so they stay in the skeleton.
      if (stored.spec().dtype() != DType.STRING) {
        data.add(stored.content());
      }
    }
    return new RawLayout(
        firstByName.values().stream().map(Stored::spec).toList(),
        firstByName.values().stream().map(Stored::content).toList(),
        Skeleton.around(data, file));
  }

  private static long nameLength(ByteReader in) {
    if (!in.hasRemaining()) {
      throw damaged("it is truncated, with no terminator after the last tensor");
    }
    return in.varint();
  }

  private static Stored readTensor(String name, ByteReader message, Bytes file) {
    long dtype = 0;
    List<Long> dimensions = new ArrayList<>();
    Range content = new Range(message.position(), 0);
    for (FieldReader fields = new FieldReader(message); fields.next(); ) {
      if (fields.isVarint(DTYPE)) {
        dtype = fields.varint();
      } else if (fields.isDelimited(SHAPE)) {
        Specs.addDimensions(dimensions, fields.message(), DIM_SIZES);
      } else if (fields.isDelimited(CONTENT)) {
        content = Range.of(fields.value());
      }
    }
    TensorSpec spec =
        new TensorSpec(
            name, DataTypes.fromFcp(Specs.label(name), dtype), Specs.shape(name, dimensions));
    return new Stored(spec, new Range(content.offset(), checkedSize(spec, content.in(file))));
  }

  private static long checkedSize(TensorSpec spec, Bytes content) {
    if (spec.dtype() == DType.STRING) {
      return StringContent.trim(Specs.label(spec.name()), content, spec.shape().elements()).size();
    }
    if (content.size() != spec.byteSize()) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          String.format(
              "%s is %s %s and needs %s bytes of content, but has %s",
              Specs.label(spec.name()),
              spec.dtype(),
              spec.shape(),
              spec.byteSize(),
              content.size()));
    }
    return content.size();
  }

  private static FedstreamException damaged(String clause) {
    return new FedstreamException(Code.INTERNAL, "the FCv1 checkpoint is damaged: " + clause);
  }

  @Override
  protected Optional<String> obstacle(TensorSpec tensor) {
    if (!DataTypes.inFcp(tensor.dtype())) {
      return Optional.of("it has no " + tensor.dtype());
    }
    if (tensor.name().isEmpty()) {
      return Optional.of("an empty name would end the file");
    }
    if (tensor.dtype() != DType.STRING && tensor.byteSize() > MAX_CONTENT) {
      return Optional.of(tooLarge(tensor.byteSize(), MAX_CONTENT));
    }
    return Optional.empty();
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    for (Tensor tensor : tensors.values()) {
      Limits.check("the size of a tensor in FCv1", tensor.content().size(), MAX_CONTENT);
    }
    out.write(MAGIC);
    for (Map.Entry<String, Tensor> entry : tensors.entrySet()) {
      byte[] name = entry.getKey().getBytes(UTF_8);
      Bytes content = entry.getValue().content();
      Framing start = messageStart(entry.getValue());
      new Framing()
          .varint(name.length)
          .raw(name)
          .varint(start.size() + content.size())
          .raw(start)
          .writeTo(out);
      content.writeTo(out);
    }
    out.write(new byte[TERMINATOR_BYTES]);
  }

  private static Framing messageStart(Tensor tensor) {
    Framing sizes = new Framing();
    tensor.shape().dimensions().forEach(sizes::varint);
    Framing shape = sizes.size() == 0 ? sizes : new Framing().message(DIM_SIZES, sizes);
    Framing start =
        new Framing().number(DTYPE, DataTypes.number(tensor.dtype())).message(SHAPE, shape);
    return tensor.content().size() == 0 ? start : start.open(CONTENT, tensor.content().size());
  }
}

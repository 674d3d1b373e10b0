package io.fedstream.format.fcp;

import com.google.protobuf.CodedInputStream;
import io.fedstream.FedstreamException;
import io.fedstream.format.FieldReader;
import io.fedstream.format.FileFormat;
import io.fedstream.format.Formats;
import io.fedstream.format.Framing;
import io.fedstream.format.Layout;
import io.fedstream.format.NoInputException;
import io.fedstream.format.Range;
import io.fedstream.format.Skeleton;
import io.fedstream.format.flower.FlowerFormat;
import io.fedstream.format.tensorflow.V1Format;
import io.fedstream.format.tensorflow.V1Metadata;
import io.fedstream.format.tensorflow.V1Writer;
import io.fedstream.proto.Code;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * FCP's ClientMessage: an envelope around a checkpoint. Any checkpoint format is read, and V1 is
 * written, which both eras of FCP understand.
 *
 * <pre>
 * 0a length   simple_aggregation
 * 0a length     input
 * 0a length       inline_bytes, then the checkpoint
 * </pre>
 */
public final class ClientMessageFormat extends FileFormat {
  private static final int SIMPLE_AGGREGATION = 1;
  private static final int SECURE_AGGREGATION = 2;
  private static final int INPUT = 1;
  private static final int INLINE_BYTES = 1;
  private static final int URI = 2;

  // The tags of the delimited fields 1 and 2.
  private static final int FIRST_TAG = 0x0a;
  private static final int SECOND_TAG = 0x12;

  private static final int ENVELOPE_BYTES = 32;
  private static final long MAX_CHECKPOINT = Integer.MAX_VALUE - ENVELOPE_BYTES;

  private final V1Format written = new V1Format();

  public ClientMessageFormat() {
    super("fcp", ".pb", ".fcp");
  }

  /** Looks for fields that nest exactly. Their lengths may reach past a truncated file's end. */
  @Override
  protected boolean startsLike(Bytes file) {
    if (file.size() == 0 || !isTag(file.byteAt(0))) {
      return false;
    }
    byte[] head = file.slice(0, Math.min(file.size(), ENVELOPE_BYTES)).toArray();
    CodedInputStream in = CodedInputStream.newInstance(head);
    try {
      int tag = in.readRawByte();
      long end = in.readRawVarint64() + in.getTotalBytesRead();
      int levels = tag == FIRST_TAG ? 2 : 1;
      for (int level = 0; level < levels; level++) {
        if (in.getTotalBytesRead() == end) {
          return end == file.size();
        }
        int inner = in.readRawByte();
        boolean expected = tag == FIRST_TAG ? isTag(inner) : inner == SECOND_TAG;
        if (!expected || in.readRawVarint64() + in.getTotalBytesRead() != end) {
          return false;
        }
      }
      return true;
    } catch (IOException e) {
      return false;
    }
  }

  private static boolean isTag(int value) {
    return value == FIRST_TAG || value == SECOND_TAG;
  }

  @Override
  public Layout scan(Bytes file) {
    Range inline = new Envelope(file).inlineBytes();
    Bytes checkpoint = inline.in(file);
    FileFormat format =
        Formats.resembling(checkpoint)
            .orElseThrow(() -> unreadable(Formats.describeUnknown(checkpoint)));
    if (format.equals(this)) {
      throw unreadable("another ClientMessage");
    }
    if (format instanceof FlowerFormat) {
      throw unreadable("a Flower message");
    }
    return new Enveloped(Skeleton.around(List.of(inline), file), inline, format.scan(checkpoint));
  }

  private static FedstreamException unreadable(String description) {
    return new FedstreamException(
        Code.INTERNAL, "the checkpoint inside the ClientMessage is " + description);
  }

  @Override
  protected Optional<String> obstacle(TensorSpec tensor) {
    return written.obstacle(tensor);
  }

  @Override
  public void checkWritable(List<TensorSpec> tensors) {
    super.checkWritable(tensors);
    V1Metadata.checkSize(V1Metadata.of(tensors).size());
    long bound = tensors.stream().mapToLong(V1Writer::sizeBound).sum();
    if (bound > MAX_CHECKPOINT) {
      throw FedstreamException.invalid(
          String.format(
              "fcp cannot hold these tensors, since they take up to %s bytes, and protobuf limits"
                  + " a message to %s, about 2 GiB; use %s",
              bound, MAX_CHECKPOINT, written));
    }
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    V1Writer checkpoint = new V1Writer(tensors);
    long size = checkpoint.writeTo(OutputStream.nullOutputStream());
    Limits.check("the size of a checkpoint in a ClientMessage", size, MAX_CHECKPOINT);
    Framing input = new Framing().open(INPUT, new Framing().open(INLINE_BYTES, size), size);
    new Framing().open(SIMPLE_AGGREGATION, input, size).writeTo(out);
    checkpoint.writeTo(out);
  }

  /** Finds the input by protobuf's rules: messages merge, and the last member of a oneof wins. */
  private static final class Envelope {
    private @Nullable Range inline;
    private String lack = "has no simple_aggregation.input";

    Envelope(Bytes file) {
      FieldReader message = new FieldReader(new ByteReader(file, Envelope::damaged));
      while (message.next()) {
        if (message.isDelimited(SIMPLE_AGGREGATION)) {
          readSimpleAggregation(message.message());
        } else if (message.isDelimited(SECURE_AGGREGATION)) {
          lacks("is for secure aggregation, which is not supported");
        }
      }
    }

    private void readSimpleAggregation(FieldReader simple) {
      while (simple.next(INPUT)) {
        lack = "has an input with neither inline_bytes nor uri";
        readResource(simple.message());
      }
    }

    private void readResource(FieldReader resource) {
      while (resource.next()) {
        if (resource.isDelimited(INLINE_BYTES)) {
          inline = Range.of(resource.value());
        } else if (resource.isDelimited(URI)) {
          lacks("names a uri, whose bytes are not in the log; send them as inline_bytes");
        }
      }
    }

    private void lacks(String reason) {
      inline = null;
      lack = reason;
    }

    Range inlineBytes() {
      if (inline == null) {
        throw new NoInputException("the ClientMessage " + lack);
      }
      return inline;
    }

    private static FedstreamException damaged(String clause) {
      return new FedstreamException(Code.DATA_LOSS, "the ClientMessage is damaged: " + clause);
    }
  }

  private record Enveloped(Skeleton envelope, Range inline, Layout checkpoint) implements Layout {
    @Override
    public List<TensorSpec> tensors() {
      return checkpoint.tensors();
    }

    @Override
    public Bytes content(int index, Bytes file) {
      return checkpoint.content(index, inline.in(file));
    }

    @Override
    public long position(int index) {
      return checkpoint.position(index);
    }

    @Override
    public boolean fits(Bytes file) {
      return envelope.matches(file) && checkpoint.fits(inline.in(file));
    }
  }
}

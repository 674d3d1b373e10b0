package io.fedstream.format;

import static java.util.stream.Collectors.joining;

import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.format.fcp.ClientMessageFormat;
import io.fedstream.format.fcp.Fcv1Format;
import io.fedstream.format.flower.FlowerFormat;
import io.fedstream.format.numpy.NpyFormat;
import io.fedstream.format.numpy.NpzFormat;
import io.fedstream.format.safetensors.SafetensorsFormat;
import io.fedstream.format.tensorflow.V1Format;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;

/** The formats, and ways to choose one. */
@PublicApi
public final class Formats {
  private static final List<FileFormat> ALL = new ArrayList<>();

  public static final Format SAFETENSORS = register(new SafetensorsFormat());

  /** A TensorFlow V1 checkpoint, as {@code tf.raw_ops.Save} writes it. */
  public static final Format TF_CHECKPOINT = register(new V1Format());

  /** FCP's own checkpoint, FCv1. */
  public static final Format FCP_CHECKPOINT = register(new Fcv1Format());

  /** An FCP ClientMessage with a checkpoint inline. */
  public static final Format FCP = register(new ClientMessageFormat());

  /**
   * A Flower Message of either wire generation, a TaskRes or an ArrayRecord. It is written as a
   * Message of {@link FlowerGeneration#ITEMS}, whose tensors are in the record {@code arrays}.
   */
  public static final Format FLOWER = register(new FlowerFormat());

  /** NumPy's archive of arrays, compressed or not. */
  public static final Format NPZ = register(new NpzFormat());

  /** One NumPy array, which reads as the tensor {@code arr_0}. */
  public static final Format NPY = register(new NpyFormat());

  private Formats() {}

  private static Format register(FileFormat format) {
    ALL.add(format);
    return format;
  }

  public static List<Format> all() {
    return List.copyOf(ALL);
  }

  /** Letter case and surrounding space make no difference. */
  public static Format named(String name) {
    String wanted = name.strip();
    for (Format format : ALL) {
      if (format.name().equalsIgnoreCase(wanted)) {
        return format;
      }
    }
    throw FedstreamException.invalid(
        "unknown format " + Text.quote(name) + ": the formats are " + list(Format::name));
  }

  /** The format that the content most looks like. Reading the file may still find it damaged. */
  public static Format detect(Bytes file) {
    return resembling(file)
        .orElseThrow(() -> FedstreamException.invalid("the file is " + describeUnknown(file)));
  }

  /** The format that the name's extension stands for, in any letter case. */
  public static Format forFileName(String fileName) {
    String lowerCase = fileName.strip().toLowerCase(Locale.ROOT);
    for (FileFormat format : ALL) {
      if (format.extensions().stream().anyMatch(lowerCase::endsWith)) {
        return format;
      }
    }
    throw FedstreamException.invalid(
        String.format(
            "cannot tell a format from the name %s: end it in one of %s",
            Text.quote(fileName), list(format -> String.join(", ", format.extensions()))));
  }

  /** Reads a file of any format. Content is loaded on demand, so leave the file as it is. */
  public static Map<String, Tensor> read(Path file) {
    Bytes bytes = Bytes.of(file);
    return detect(bytes).read(bytes);
  }

  static Optional<FileFormat> startingLike(Bytes file) {
    return first(format -> format.startsLike(file));
  }

  /** The start decides first, since a ClientMessage that holds V1 also ends like V1. */
  @InternalApi
  public static Optional<FileFormat> resembling(Bytes file) {
    return startingLike(file).or(() -> first(format -> format.showsTraces(file)));
  }

  static Optional<FileFormat> ableToWrite(TensorSpec tensor) {
    return first(format -> format.obstacle(tensor).isEmpty());
  }

  private static Optional<FileFormat> first(Predicate<FileFormat> condition) {
    return ALL.stream().filter(condition).findFirst();
  }

  /** Completes "the file is ..." for content that resembles no format. */
  @InternalApi
  public static String describeUnknown(Bytes file) {
    if (file.size() == 0) {
      return "empty";
    }
    return ForeignFiles.describe(file)
        .orElseGet(() -> "in none of the known formats (" + list(Format::name) + ")");
  }

  private static String list(Function<FileFormat, String> label) {
    return ALL.stream().map(label).collect(joining(", "));
  }

  /** The usual one, with its dot. */
  @InternalApi
  public static String extension(Format format) {
    return ((FileFormat) format).extensions().get(0);
  }
}

package io.fedstream.cli.files;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.torch.TorchWriter;
import io.fedstream.output.Destination;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.commons.io.function.IOConsumer;

/** A file that a command will write. Readers see the old content or the new, and never a part. */
public final class OutputFile {
  public static final String TORCH = "torch";

  private final Path path;
  private final Destination destination;

  /** Checks at once, before any long work, that the file can be written. */
  public OutputFile(Path path) {
    this.path = path;
    this.destination = new Destination(path);
  }

  public Path path() {
    return path;
  }

  public void write(IOConsumer<OutputStream> content) {
    try (Closeable unused = destination::discardDraft) {
      try (OutputStream out = destination.draft()) {
        content.accept(out);
      }
      destination.publish();
    } catch (IOException e) {
      throw Destination.cannotWrite(path, Text.printable(String.valueOf(e.getMessage())));
    }
  }

  /**
   * Converts the model if the file's extension names another format. Returns what it wrote as.
   *
   * @param start of the model's round, which says what a PyTorch file ties
   */
  public String writeModel(Format produced, Bytes model, Supplier<Start> start) {
    // Any other .bin is a name for plain bytes.
    if (name(path).matches(".*(\\.pth?|pytorch_model\\.bin|adapter_model\\.bin)")) {
      writeTorch(produced.read(model), start.get());
      return TORCH + " (converted from " + produced.name() + ")";
    }
    Format wanted = formatAfter(produced);
    if (wanted.equals(produced)) {
      write(model::writeTo);
      return wanted.name();
    }
    Map<String, Tensor> tensors = produced.read(model);
    write(out -> wanted.write(tensors, out));
    return wanted.name() + " (converted from " + produced.name() + ")";
  }

  public static boolean hasTorchExtension(Path path) {
    return name(path).matches(".*\\.(pth?|bin)");
  }

  public void writeTorch(Map<String, Tensor> tensors, Start start) {
    write(out -> TorchWriter.write(tensors, Declarations.ties(start), out));
  }

  private static String name(Path path) {
    return String.valueOf(path.getFileName()).strip().toLowerCase(Locale.ROOT);
  }

  /** The format that the extension names, if any. Flower's messages end in .pb, as FCP's do. */
  public Format formatAfter(Format source) {
    Format named = formatNamedBy(path).orElse(source);
    return named.equals(Formats.FCP) && source.equals(Formats.FLOWER) ? source : named;
  }

  public static Optional<Format> formatNamedBy(Path path) {
    try {
      return Optional.of(Formats.forFileName(String.valueOf(path.getFileName())));
    } catch (FedstreamException namesNoFormat) {
      return Optional.empty();
    }
  }
}

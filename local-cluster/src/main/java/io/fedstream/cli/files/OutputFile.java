package io.fedstream.cli.files;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.render.Content;
import io.fedstream.cli.round.Declarations;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.torch.TorchWriter;
import io.fedstream.proto.Code;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Supplier;

/** A file that a command will write. Readers see the old content or the new, and never a part. */
public final class OutputFile {
  public static final String TORCH = "torch";

  private final Path path;

  /** Checks at once, before any long work, that the file can be written. */
  public OutputFile(Path path) {
    this.path = path;
    if (Files.isDirectory(path)) {
      throw cannotWrite("it is a folder");
    }
    Path folder = Objects.requireNonNull(path.toAbsolutePath().getParent());
    if (!Files.isDirectory(folder)) {
      throw cannotWrite("its folder does not exist");
    }
    if (!Files.isWritable(isDevice() ? path : folder)) {
      throw cannotWrite("permission denied");
    }
  }

  public Path path() {
    return path;
  }

  public void write(Content content) {
    try {
      if (isDevice()) {
        writeTo(path, content);
      } else {
        replace(Files.exists(path) ? path.toRealPath() : path, content);
      }
    } catch (IOException e) {
      throw cannotWrite(Text.printable(String.valueOf(e.getMessage())));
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
    try {
      Format named = Formats.forFileName(String.valueOf(path.getFileName()));
      return named.equals(Formats.FCP) && source.equals(Formats.FLOWER) ? source : named;
    } catch (FedstreamException namesNoFormat) {
      return source;
    }
  }

  // Such as /dev/null or a named pipe, which a rename would replace.
  private boolean isDevice() {
    return Files.exists(path) && !Files.isRegularFile(path);
  }

  private static void replace(Path target, Content content) throws IOException {
    Path draft = target.resolveSibling(".fedstream-" + UUID.randomUUID());
    draft.toFile().deleteOnExit();
    try {
      writeTo(draft, content, CREATE_NEW);
      Files.move(draft, target, ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(draft);
    }
  }

  private static void writeTo(Path file, Content content, OpenOption... options)
      throws IOException {
    try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file, options))) {
      content.writeTo(out);
    }
  }

  private FedstreamException cannotWrite(String reason) {
    return cannotWrite(path, reason);
  }

  static FedstreamException cannotWrite(Path path, String reason) {
    return new FedstreamException(
        Code.FAILED_PRECONDITION, "cannot write " + Text.quote(path.toString()) + ": " + reason);
  }
}

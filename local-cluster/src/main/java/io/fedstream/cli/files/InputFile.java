package io.fedstream.cli.files;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.NamedTensors;
import io.fedstream.format.torch.TorchFile;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.TensorSpec;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A model or an update that the user named. A PyTorch file or a folder, which the job does not
 * read, is converted as it is read.
 */
public final class InputFile {
  /** The bytes that the job gets, and their format. */
  public record Opened(Format format, Bytes content, @Nullable NamedTensors converted) {
    public NamedTensors tensors() {
      return converted == null ? NamedTensors.of(format.read(content)) : converted;
    }

    public List<TensorSpec> specs() {
      return converted == null ? format.layout(content).tensors() : converted.specs();
    }
  }

  private final Path path;
  private final Optional<ModelFolder> folder;
  private final boolean isTorch;

  // A pipe can be read only once. A file is opened anew, so that many files hold no pages.
  private final @Nullable Bytes piped;

  /** Fails at once if the file cannot be opened, or is one shard of a model. */
  public InputFile(Path path) {
    this(path, ModelFolder.of(path));
    if (folder.isEmpty()) {
      ModelFolder.refuseLooseShard(path);
    }
  }

  private InputFile(Path path, Optional<ModelFolder> folder) {
    Bytes content = folder.isPresent() ? null : Bytes.of(path);
    this.path = path;
    this.folder = folder;
    this.isTorch = content != null && TorchFile.resembles(content);
    this.piped = Files.isRegularFile(path) ? null : content;
  }

  public static InputFile evenIfShard(Path path) {
    return new InputFile(path, ModelFolder.of(path));
  }

  /** The same failure, with the file's name in front. */
  static FedstreamException about(Path file, FedstreamException failure) {
    return new FedstreamException(
        failure.code(), Text.printable(file.toString()) + ": " + failure.getMessage(), failure);
  }

  /** The format in which the tensors of a PyTorch file travel. */
  public static Format carrier(List<TensorSpec> tensors) {
    boolean needsNumPy = tensors.stream().anyMatch(spec -> spec.dtype() == DType.COMPLEX128);
    return needsNumPy ? Formats.NPZ : Formats.SAFETENSORS;
  }

  public Path path() {
    return path;
  }

  public Optional<ModelFolder> folder() {
    return folder;
  }

  public boolean isConverted() {
    return isTorch || folder.isPresent();
  }

  /** A named format holds for a file that is not converted. Failures do not name the file. */
  public Opened open(Optional<Format> named) {
    if (!isConverted()) {
      Bytes content = stored();
      return new Opened(named.orElseGet(() -> Formats.detect(content)), content, null);
    }
    NamedTensors tensors = folder.map(ModelFolder::read).orElseGet(() -> TorchFile.read(stored()));
    Format format = carrier(tensors.specs());
    Bytes content =
        format.equals(Formats.SAFETENSORS) ? tensors.asSafetensors() : spooled(format, tensors);
    return new Opened(format, content, tensors);
  }

  public Opened open() {
    return naming(() -> open(Optional.empty()));
  }

  public Bytes content() {
    return isConverted() ? open().content() : stored();
  }

  public List<TensorSpec> specs() {
    return naming(open()::specs);
  }

  public <T> T naming(Supplier<T> reading) {
    return naming(path, reading);
  }

  /** Puts the file's name in front of a failure. */
  public static <T> T naming(Path file, Supplier<T> reading) {
    try {
      return reading.get();
    } catch (FedstreamException e) {
      throw about(file, e);
    }
  }

  private static Bytes spooled(Format format, NamedTensors tensors) {
    Spool spool = Spool.inFile();
    List<Spool.Block> blocks = new ArrayList<>();
    OutputStream sink =
        new OutputStream() {
          @Override
          public void write(int one) {
            write(new byte[] {(byte) one}, 0, 1);
          }

          @Override
          public void write(byte[] bytes, int offset, int length) {
            blocks.add(spool.add(Arrays.copyOfRange(bytes, offset, offset + length)));
          }
        };
    try (OutputStream out = new BufferedOutputStream(sink, 1 << 20)) {
      format.write(tensors, out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return Spool.join(blocks);
  }

  /** The file as it is. A folder has no such bytes. */
  public Bytes stored() {
    return piped == null ? Bytes.of(path) : piped;
  }
}

package io.fedstream.cli.model;

import com.google.gson.JsonObject;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.files.InputFile;
import io.fedstream.cli.files.ModelFolder;
import io.fedstream.cli.files.OutputFile;
import io.fedstream.cli.files.OutputFolder;
import io.fedstream.cli.render.Terminal;
import io.fedstream.client.Result;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.torch.TorchWriter;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Sha256;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Where {@code aggregate} puts its result: a file of the job's, a PyTorch file, or a folder. */
final class AggregateOutput {
  /** Describes the file of weights. */
  record Written(String format, String sha256) {}

  private final Path path;
  private final List<InputFile> inputs;
  private final @Nullable OutputFolder folder;

  /** Checks at once, before any long work, that it can be written. */
  AggregateOutput(Path path, List<InputFile> inputs, Terminal terminal) {
    this.path = path;
    this.inputs = inputs;
    List<ModelFolder> folders = inputs.stream().flatMap(input -> input.folder().stream()).toList();
    checkAdapters(folders);
    boolean namesFormat =
        OutputFile.hasTorchExtension(path) || OutputFile.formatNamedBy(path).isPresent();
    if (!folders.isEmpty() && (Files.isDirectory(path) || !namesFormat)) {
      this.folder = new OutputFolder(path, terminal);
      return;
    }
    this.folder = null;
    new OutputFile(path);
    if (!namesFormat) {
      throw FedstreamException.invalid(
          "cannot tell a format from the name "
              + Text.quote(String.valueOf(path.getFileName()))
              + ": end it in one of .pt, "
              + String.join(", ", Formats.all().stream().map(Formats::extension).toList()));
    }
  }

  /** What the job is to write. */
  Format format(Start.Builder start, List<FileRound.Entry> entries) {
    if (folder != null) {
      return Formats.SAFETENSORS;
    }
    if (OutputFile.hasTorchExtension(path)) {
      List<TensorSpec> tensors =
          start.getTensorsList().stream()
              .map(
                  t ->
                      new TensorSpec(
                          t.getName(), DType.named(t.getDtype()), Shape.of(t.getShapeList())))
              .toList();
      TorchWriter.checkWritable(tensors);
      return InputFile.carrier(tensors);
    }
    boolean areReplies = entries.stream().allMatch(entry -> entry.format().equals(Formats.FLOWER));
    return areReplies
        ? new OutputFile(path).formatAfter(Formats.FLOWER)
        : OutputFile.formatNamedBy(path).orElseThrow();
  }

  Written write(Result result, Manifest manifest) {
    if (folder != null) {
      Stream<InputFile> members =
          manifest.getMembersList().stream()
              .map(member -> Integer.parseInt(member.getClient()))
              .sorted()
              .map(inputs::get);
      ModelFolder like =
          Stream.concat(members, inputs.stream())
              .flatMap(input -> input.folder().stream())
              .findFirst()
              .orElseThrow();
      folder.write(result.bytes(), like);
    } else if (OutputFile.hasTorchExtension(path)) {
      new OutputFile(path)
          .writeTorch(Formats.named(result.format()).read(result.bytes()), manifest.getStart());
      return new Written(
          OutputFile.TORCH, Files.isRegularFile(path) ? Sha256.of(Bytes.of(path)) : "");
    } else {
      new OutputFile(path).write(result.bytes()::writeTo);
    }
    return new Written(result.format(), result.sha256());
  }

  /** The result takes one adapter's settings, so they must be right for all. */
  private static void checkAdapters(List<ModelFolder> folders) {
    List<ModelFolder> adapters =
        folders.stream().filter(one -> !one.adapterScale().isEmpty()).toList();
    for (ModelFolder other : adapters) {
      JsonObject scale = adapters.get(0).adapterScale();
      if (!other.adapterScale().equals(scale)) {
        throw FedstreamException.invalid(
            Text.printable(
                String.format(
                    "the adapters are scaled differently, so their weights do not combine: %s has"
                        + " %s, and %s has %s",
                    adapters.get(0).path(), scale, other.path(), other.adapterScale())));
      }
    }
  }
}

package io.fedstream.export;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Specs;
import io.fedstream.proto.Code;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Start;
import io.fedstream.round.export.Exports;
import io.fedstream.round.spec.ExportSpec;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Sha256;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.net.URLEncoder;
import java.nio.file.AccessDeniedException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.UnsupportedFileSystemSchemeException;

/** The job's exports. Each task writes only into a folder of its own under the root. */
public record ExportRoot(String root) implements Exports, Serializable {
  private static final int MAX_FOLDER_CHARACTERS = 200;
  private static final int DIGEST_DIGITS = 32;

  /** Makes a local path absolute, since TaskManagers have other working folders. */
  public static ExportRoot at(String root) {
    try {
      Path path = new Path(root);
      return new ExportRoot(
          path.toUri().getScheme() == null ? new File(root).getAbsolutePath() : root);
    } catch (IllegalArgumentException e) {
      throw FedstreamException.invalid(
          "--export-root must be a folder or a URI, but is " + Text.quote(root));
    }
  }

  @Override
  public Optional<String> objection(Start start) {
    try {
      exporter(start, RoundSpec.of(start).results());
      return Optional.empty();
    } catch (AccessDeniedException | UnsupportedFileSystemSchemeException e) {
      return Optional.of("it cannot be read: " + Text.printable(e.toString()));
    } catch (FedstreamException e) {
      return e instanceof Spool.Failure ? Optional.empty() : Optional.of(e.getMessage());
    } catch (IOException | RuntimeException e) {
      return Optional.empty(); // The fault may pass. If it does not, the export's event will tell.
    }
  }

  @Override
  public ExportOutcome export(String task, long round, Start start, Map<String, Tensor> result) {
    ExportOutcome.Builder outcome = ExportOutcome.newBuilder();
    try {
      Exporter exporter = exporter(start, Specs.of(result));
      Exporter.Written written = exporter.write(result, root + "/" + folderOf(task), () -> round);
      outcome.setPath(written.path()).setMessage(written.caveat());
    } catch (FedstreamException e) {
      outcome.setCode(e.code()).setMessage(Text.printable(e.getMessage()));
    } catch (IOException | RuntimeException e) {
      // File systems throw unchecked exceptions too, and none may cost the round its result.
      outcome
          .setCode(Code.UNAVAILABLE)
          .setMessage("could not write the export: " + Text.printable(e.toString()));
    }
    return outcome.build();
  }

  /** Differs for any two tasks, and is never hidden or a path. */
  static String folderOf(String task) {
    String escaped = URLEncoder.encode(task, UTF_8).replace("*", "%2A").replaceFirst("^\\.", "%2E");
    return escaped.length() <= MAX_FOLDER_CHARACTERS
        ? escaped
        : escaped.substring(0, MAX_FOLDER_CHARACTERS)
            + "~"
            + Sha256.of(task.getBytes(UTF_8)).substring(0, DIGEST_DIGITS);
  }

  private Exporter exporter(Start start, List<TensorSpec> tensors) throws IOException {
    return new Exporter(
        ExportSpec.of(start.getExport(), RoundSpec.of(start).outputFormat()),
        template -> new Path(root + "/" + template.strip()),
        tensors);
  }
}

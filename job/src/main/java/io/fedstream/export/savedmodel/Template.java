package io.fedstream.export.savedmodel;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.tensorflow.Bundle;
import io.fedstream.format.tensorflow.BundleWriter;
import io.fedstream.format.tensorflow.Variables;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.commons.io.function.IOConsumer;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.jspecify.annotations.Nullable;

/**
 * A SavedModel whose copies get other weights. It holds no values, so its folder must stay as it is
 * while it is in use. An {@link IOException} is a failure of the file system; any other fault is a
 * {@link FedstreamException}.
 */
public final class Template {
  private static final String PREFIX = "variables/variables";
  private static final Pattern REWRITTEN =
      Pattern.compile("fingerprint\\.pb|variables/variables\\.(index|data-\\d{5}-of-\\d{5})");

  private final Path folder;
  private final Bundle bundle;
  private final Resolver resolver;
  private final @Nullable Fingerprint fingerprint;

  private Template(Path folder) throws IOException {
    this.folder = folder;
    TemplateFolder listing = TemplateFolder.list(folder);
    checkIsSavedModel(listing);
    bundle = Bundle.read(suffix -> listing.content(PREFIX + suffix));
    if (!Variables.hasObjectGraph(bundle)) {
      throw FedstreamException.invalid(
          "its checkpoint has no object graph; save the model with TensorFlow 2");
    }
    resolver = new Resolver(Variables.of(bundle));
    fingerprint =
        listing.files().contains(Fingerprint.FILE)
            ? new Fingerprint(listing.content(Fingerprint.FILE))
            : null;
  }

  /** Reads every variable once, to check it. */
  public static Template read(Path folder) throws IOException {
    try {
      return new Template(folder);
    } catch (UncheckedIOException e) {
      throw e.getCause();
    } catch (FedstreamException e) {
      throw unusable(folder, e);
    }
  }

  /** {@code renames} leads from a tensor's name to a variable's key, path or name. */
  public Binding bind(List<TensorSpec> tensors, Matching matching, Map<String, String> renames) {
    Map<String, TensorSpec> byKey = resolver.resolve(tensors, matching, renames);
    return new Binding(this, byKey, resolver.untouched(byKey.keySet()));
  }

  void writeCopy(Map<String, Tensor> newByKey, Path target) throws IOException {
    if ((qualified(target) + "/").startsWith(qualified(folder) + "/")) {
      throw FedstreamException.invalid("an export cannot lie inside its template");
    }
    TemplateFolder listing = listAgain();
    try {
      for (String inner : listing.folders()) {
        target.getFileSystem().mkdirs(new Path(target, inner));
      }
      writeVariables(newByKey, target);
      for (String file : listing.files()) {
        if (!REWRITTEN.matcher(file).matches()) {
          create(new Path(target, file), listing.content(file)::writeTo);
        }
      }
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }

  /** A link may have appeared since the template was read. */
  private TemplateFolder listAgain() throws IOException {
    try {
      TemplateFolder listing = TemplateFolder.list(folder);
      checkIsSavedModel(listing);
      return listing;
    } catch (FedstreamException e) {
      throw unusable(folder, e);
    }
  }

  private void writeVariables(Map<String, Tensor> newByKey, Path target) throws IOException {
    byte[] index;
    try (FSDataOutputStream file = open(new Path(target, PREFIX + BundleWriter.DATA_SUFFIX))) {
      OutputStream data = new BufferedOutputStream(file);
      BundleWriter writer = new BundleWriter(data);
      for (String key : bundle.tensors().keySet()) {
        Tensor replacement = newByKey.get(key);
        if (replacement == null) {
          keep(key, writer);
        } else {
          writer.add(key, replacement);
        }
      }
      data.flush();
      file.sync();
      index = writer.index();
    }
    create(new Path(target, PREFIX + Bundle.INDEX_SUFFIX), out -> out.write(index));
    if (fingerprint != null) {
      byte[] updated = fingerprint.forIndex(index);
      create(new Path(target, Fingerprint.FILE), out -> out.write(updated));
    }
  }

  private void keep(String key, BundleWriter writer) throws IOException {
    try {
      writer.copy(key, bundle);
    } catch (FedstreamException e) {
      throw unusable(folder, e);
    }
  }

  private static void create(Path path, IOConsumer<OutputStream> content) throws IOException {
    try (FSDataOutputStream file = open(path)) {
      content.accept(file);
      file.sync();
    }
  }

  private static FSDataOutputStream open(Path path) throws IOException {
    return path.getFileSystem().create(path, FileSystem.WriteMode.NO_OVERWRITE);
  }

  private static String qualified(Path path) throws IOException {
    return path.makeQualified(path.getFileSystem()).toString();
  }

  private static void checkIsSavedModel(TemplateFolder listing) {
    if (!listing.files().contains("saved_model.pb")
        && !listing.files().contains("saved_model.pbtxt")) {
      throw FedstreamException.invalid("it has no saved_model.pb, so it is not a SavedModel");
    }
  }

  private static FedstreamException unusable(Path folder, FedstreamException e) {
    return new FedstreamException(
        e.code(),
        "cannot use the template " + Text.quote(folder.toString()) + ": " + e.getMessage(),
        e);
  }
}

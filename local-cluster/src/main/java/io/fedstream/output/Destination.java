package io.fedstream.output;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.UUID;
import java.util.regex.Pattern;

/** An output file. It is drafted under another name, so readers never see a part of it. */
public final class Destination {
  private static final Pattern STREAM = Pattern.compile("/dev/(stdout|stderr|fd/\\d+)");

  private final Path target;
  private final Path draft;

  /** Checks at once, before any long work, that the file can be written. */
  public Destination(Path path) {
    try {
      target =
          Files.isRegularFile(path) && !isStream(path) ? path.toRealPath() : path.toAbsolutePath();
    } catch (IOException e) {
      throw cannotWrite(path, String.valueOf(e.getMessage()));
    }
    if (Files.isDirectory(target)) {
      throw cannotWrite(path, "it is a folder");
    }
    Path folder = Objects.requireNonNull(target.getParent());
    if (!Files.isDirectory(folder)) {
      throw cannotWrite(path, "its folder does not exist");
    }
    // A rename would replace a device or a named pipe.
    boolean inPlace = Files.exists(target) && (isStream(target) || !Files.isRegularFile(target));
    if (!Files.isWritable(inPlace ? target : folder)) {
      throw cannotWrite(path, "permission denied");
    }
    draft = inPlace ? target : folder.resolve(".fedstream-" + UUID.randomUUID());
  }

  public Path path() {
    return target.normalize();
  }

  public OutputStream draft() throws IOException {
    if (!draft.equals(target)) {
      draft.toFile().deleteOnExit();
    }
    return new BufferedOutputStream(Files.newOutputStream(draft, CREATE, APPEND));
  }

  public void publish() throws IOException {
    if (!draft.equals(target)) {
      Files.move(draft, target, ATOMIC_MOVE);
    }
  }

  public void discardDraft() throws IOException {
    if (!draft.equals(target)) {
      Files.deleteIfExists(draft);
    }
  }

  /** The shell may have redirected it to a file, which then holds more than our output. */
  private static boolean isStream(Path path) {
    return STREAM.matcher(path.toAbsolutePath().normalize().toString()).matches();
  }

  public static FedstreamException cannotWrite(Path path, String reason) {
    return new FedstreamException(
        Code.FAILED_PRECONDITION, "cannot write " + Text.quote(path.toString()) + ": " + reason);
  }
}

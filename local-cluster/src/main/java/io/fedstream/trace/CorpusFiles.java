package io.fedstream.trace;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Reads a corpus's files, and says in one sentence what is wrong with one. */
final class CorpusFiles {
  private CorpusFiles() {}

  static long size(Path file) {
    if (!Files.isRegularFile(file)) {
      throw refusal(file, Files.exists(file) ? "is not a file" : "does not exist");
    }
    if (!Files.isReadable(file)) {
      throw refusal(file, "may not be read");
    }
    return file.toFile().length();
  }

  static String text(Path file, int maxMib) {
    if (size(file) > (long) maxMib << 20) {
      throw refusal(file, "is larger than " + maxMib + " MiB");
    }
    try {
      return Files.readString(file);
    } catch (CharacterCodingException e) {
      throw refusal(file, "is not UTF-8");
    } catch (IOException e) {
      throw refusal(file, "cannot be read: " + e.getMessage());
    }
  }

  private static FedstreamException refusal(Path file, String problem) {
    return FedstreamException.invalid(Text.printable("'" + file + "' " + problem));
  }
}

package io.fedstream.trace;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.util.FileUtils;
import org.jspecify.annotations.Nullable;

/** The folder of one module's compilation. */
record Workspace(Path folder, boolean kept) implements AutoCloseable {
  private static final int MAX_LABEL = 100;

  /** It is deleted on closing, unless there is a folder to keep it in. */
  static Workspace create(@Nullable String keepIn, String module) throws IOException {
    if (keepIn == null) {
      return new Workspace(Files.createTempDirectory("fedstream-module-"), false);
    }
    String label = module.replaceAll("[^\\w.-]", "_");
    String prefix = label.substring(Math.max(0, label.length() - MAX_LABEL)) + "-";
    Path parent = Files.createDirectories(Path.of(keepIn));
    return new Workspace(Files.createTempDirectory(parent, prefix), true);
  }

  Path object() {
    return folder.resolve("object.o");
  }

  Path errors() {
    return folder.resolve("stderr.txt");
  }

  /**
   * Clang opens this name with .in and .out. Links to its own streams, unlike FIFOs, never block.
   */
  Path channel() throws IOException {
    Path in = folder.resolve("channel.in");
    if (!Files.isSymbolicLink(in)) {
      Files.createSymbolicLink(in, Path.of("/dev/stdin"));
      Files.createSymbolicLink(folder.resolve("channel.out"), Path.of("/dev/stdout"));
    }
    return folder.resolve("channel");
  }

  @Override
  public void close() throws IOException {
    if (!kept) {
      Files.deleteIfExists(folder.resolve("channel.in"));
      Files.deleteIfExists(folder.resolve("channel.out"));
      FileUtils.deleteDirectory(folder.toFile());
    }
  }
}

package io.fedstream.cluster;

import static java.nio.file.StandardOpenOption.READ;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Makes what was written outlast a power cut. A file's name is part of its folder. */
final class Disk {
  private Disk() {}

  /** A file's bytes, or a folder's entries. */
  static void sync(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path, READ)) {
      channel.force(true);
    }
  }

  /** All that a folder holds, and its own name. Only while nothing changes there. */
  static void syncTree(Path folder) throws IOException {
    try (Stream<Path> paths = Files.walk(folder.toRealPath())) {
      for (Path path : paths.toList()) {
        sync(path);
      }
    }
    sync(folder.toRealPath().resolve(".."));
  }
}

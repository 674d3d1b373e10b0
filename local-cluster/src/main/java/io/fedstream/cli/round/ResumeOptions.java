package io.fedstream.cli.round;

import io.fedstream.client.Connection;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Where {@code send} notes the chunks that Kafka has. */
final class ResumeOptions {
  @Option(
      names = "--state-dir",
      paramLabel = "DIR",
      description =
          "Holds what an interrupted send resumes from. Default: $FEDSTREAM_STATE_DIR, or"
              + " $XDG_STATE_HOME/fedstream, or ~/.local/state/fedstream.")
  @Nullable Path folder;

  @Option(names = "--no-resume", description = "Send every chunk, and keep no journal.")
  boolean off;

  Connection applyTo(Connection connection) {
    return Optional.ofNullable(folder)
        .or(() -> defaultFolder(System.getenv()))
        .filter(unused -> !off)
        .map(connection::withJournal)
        .orElse(connection);
  }

  static Optional<Path> defaultFolder(Map<String, String> environment) {
    return path(environment, "FEDSTREAM_STATE_DIR")
        .or(() -> path(environment, "XDG_STATE_HOME").map(state -> state.resolve("fedstream")))
        .or(() -> path(environment, "HOME").map(home -> home.resolve(".local/state/fedstream")));
  }

  private static Optional<Path> path(Map<String, String> environment, String name) {
    try {
      return Optional.ofNullable(environment.get(name)).filter(v -> !v.isEmpty()).map(Path::of);
    } catch (InvalidPathException unspellableInThisLocale) {
      return Optional.empty();
    }
  }
}

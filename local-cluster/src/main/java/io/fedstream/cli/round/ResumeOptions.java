package io.fedstream.cli.round;

import io.fedstream.client.Connection;
import io.fedstream.client.StateFolder;
import java.nio.file.Path;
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

  /** A site that masks keeps its notes there in any case, and never resumes. */
  Connection applyTo(Connection connection, boolean masks) {
    return Optional.ofNullable(folder)
        .or(() -> StateFolder.in(System.getenv()))
        .filter(unused -> masks || !off)
        .map(connection::withJournal)
        .orElse(connection);
  }
}

package io.fedstream.client;

import io.fedstream.InternalApi;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;

/** Where a site keeps its journal and its notes, unless it is told otherwise. */
public final class StateFolder {
  private StateFolder() {}

  @InternalApi
  public static Optional<Path> in(Map<String, String> environment) {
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

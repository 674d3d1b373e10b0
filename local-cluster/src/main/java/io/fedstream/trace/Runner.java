package io.fedstream.trace;

import io.fedstream.trace.proto.SequenceExample;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** Compiles modules and records what the compiler decided. Each worker has a copy of its own. */
@FunctionalInterface
public interface Runner extends Serializable {
  /** The arguments are the edited command line, which names the files but no program or output. */
  record Input(String name, Path bitcode, Optional<Path> thinLtoIndex, List<String> arguments) {}

  record Result(
      String key, SequenceExample example, double defaultReward, double movingAverageReward) {}

  /** Called on the worker before its first module. An exception stops the whole run. */
  default void open() throws IOException, InterruptedException {}

  /**
   * No result is a success too. An exception fails this module only, with its message as the
   * reason. When the run is cancelled the thread is interrupted, and must leave no process behind.
   */
  List<Result> trace(Input module) throws IOException, InterruptedException;
}

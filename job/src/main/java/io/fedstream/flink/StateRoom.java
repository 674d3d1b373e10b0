package io.fedstream.flink;

import java.io.File;
import java.util.Locale;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.configuration.StateBackendOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sizes the default state budget by the TaskManager that it is called on. */
final class StateRoom {
  /** Flink fails a checkpoint in memory at 5 MB for a subtask. */
  private static final long IN_MEMORY_BUDGET = 4 << 20;

  static final String IN_MEMORY_WARNING =
      "checkpoints are held in memory, so the state budget is only 4 MB by default";

  private static final String ROCKSDB_FOLDERS = "state.backend.rocksdb.localdir";
  private static final Logger LOG = LoggerFactory.getLogger(StateRoom.class);

  private StateRoom() {}

  /** A checkpoint copies the accumulators, and so does merging: hence a third of the room. */
  static long budget(ReadableConfig config, File workingFolder) {
    if (checkpointsInMemory(config)) {
      LOG.warn("Set execution.checkpointing.dir: {}", IN_MEMORY_WARNING);
      return IN_MEMORY_BUDGET;
    }
    String backend = config.get(StateBackendOptions.STATE_BACKEND).toLowerCase(Locale.ROOT);
    return (backend.contains("rocksdb")
            ? freeDisk(config, workingFolder)
            : Runtime.getRuntime().maxMemory())
        / 3;
  }

  static boolean checkpointsInMemory(ReadableConfig config) {
    return config
        .getOptional(CheckpointingOptions.CHECKPOINT_STORAGE)
        .map("jobmanager"::equalsIgnoreCase)
        .orElse(config.getOptional(CheckpointingOptions.CHECKPOINTS_DIRECTORY).isEmpty());
  }

  private static long freeDisk(ReadableConfig config, File workingFolder) {
    String folders = config.toMap().getOrDefault(ROCKSDB_FOLDERS, workingFolder.getPath());
    File folder = new File(folders.split("[," + File.pathSeparator + "]", -1)[0]).getAbsoluteFile();
    while (!folder.exists() && folder.getParentFile() != null) {
      folder = folder.getParentFile();
    }
    return folder.getUsableSpace();
  }
}

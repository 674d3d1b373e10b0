package io.fedstream.flink;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.proto.Limits;
import io.fedstream.round.spec.DefaultLimits;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Every limit that an operator can set. docs/limits.md lists them. */
final class LimitOptions {
  private static final Limits DEFAULTS = DefaultLimits.LIMITS;
  private static final double MAX_WEIGHT = 1e100;

  @Option(
      names = "--state-budget",
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description =
          "For the accumulators of all open rounds (default: a third of a TaskManager's heap or,"
              + " with RocksDB, of its free disk).")
  private @Nullable Long stateBudget;

  @Option(
      names = "--max-compared-size",
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description = "Of a round's updates together, for a robust rule (default: no limit).")
  private @Nullable Long comparedSize;

  @Option(
      names = "--max-open-rounds",
      paramLabel = "N",
      description = "Of all tasks together (default: ${DEFAULT-VALUE}).")
  private long openRounds = DEFAULTS.getOpenRounds();

  @Option(
      names = "--max-clients",
      paramLabel = "N",
      description =
          "Numbered ones in a round, or any in one of its partitions (default: ${DEFAULT-VALUE}).")
  private long clients = DEFAULTS.getClientsPerRound();

  @Option(
      names = "--max-update-size",
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description = "Of one update (default: 64g).")
  private long updateSize = DEFAULTS.getUpdateBytes();

  @Option(
      names = "--max-chunks",
      paramLabel = "N",
      description = "Of one update (default, and at most: ${DEFAULT-VALUE}).")
  private long chunks = DEFAULTS.getChunksPerUpdate();

  @Option(
      names = "--max-weight",
      paramLabel = "W",
      description = "Of one update (default: ${DEFAULT-VALUE}).")
  private double weight = DEFAULTS.getWeight();

  @Option(
      names = "--max-uploads",
      paramLabel = "N",
      description = "Unfinished, per task and partition (default: ${DEFAULT-VALUE}).")
  private long uploads = DEFAULTS.getUploadsPerLane();

  @Option(
      names = "--max-held-chunks",
      paramLabel = "N",
      description = "Of unfinished uploads, per task and partition (default: ${DEFAULT-VALUE}).")
  private long heldChunks = DEFAULTS.getChunksPerLane();

  @Option(
      names = "--max-tensors",
      paramLabel = "N",
      description = "In a round (default, and at most: ${DEFAULT-VALUE}).")
  private long tensors = DEFAULTS.getTensors();

  @Option(
      names = "--max-rank",
      paramLabel = "N",
      description = "Dimensions of a tensor (default, and at most: ${DEFAULT-VALUE}).")
  private long rank = DEFAULTS.getRank();

  @Option(
      names = "--max-name-bytes",
      paramLabel = "N",
      description = "Of a tensor's name (default, and at most: ${DEFAULT-VALUE}).")
  private long nameBytes = DEFAULTS.getNameBytes();

  /** Null leaves it to the TaskManager. */
  @Nullable Long stateBudget() {
    return stateBudget;
  }

  /** All but the state budget. */
  Limits limits() {
    if (!(weight > 0 && weight <= MAX_WEIGHT)) {
      throw invalid("--max-weight must be above 0 and at most 1e100, but is " + weight);
    }
    return Limits.newBuilder()
        .setComparedBytes(comparedSize == null ? 0 : positive("--max-compared-size", comparedSize))
        .setOpenRounds(positive("--max-open-rounds", openRounds))
        .setClientsPerRound(positive("--max-clients", clients))
        .setUpdateBytes(positive("--max-update-size", updateSize))
        .setChunksPerUpdate(atMost("--max-chunks", chunks, DEFAULTS.getChunksPerUpdate()))
        .setWeight(weight)
        .setUploadsPerLane(positive("--max-uploads", uploads))
        .setChunksPerLane(positive("--max-held-chunks", heldChunks))
        .setTensors(atMost("--max-tensors", tensors, DEFAULTS.getTensors()))
        .setRank(atMost("--max-rank", rank, DEFAULTS.getRank()))
        .setNameBytes(atMost("--max-name-bytes", nameBytes, DEFAULTS.getNameBytes()))
        .build();
  }

  static long positive(String option, long value) {
    if (value <= 0) {
      throw invalid(option + " must be positive, but is " + value);
    }
    return value;
  }

  /** The ceiling is where the parsers stop, in clients as well as in the job. */
  private static long atMost(String option, long value, long ceiling) {
    if (value > ceiling) {
      throw invalid(option + " can be at most " + ceiling + ", but is " + value);
    }
    return positive(option, value);
  }
}

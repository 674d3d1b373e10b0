package io.fedstream.round.prepare;

import com.google.common.primitives.Ints;
import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.proto.Position;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.round.proto.ModelFile;
import io.fedstream.tensor.Bytes;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Reads a file that a {@link ModelSearch} has found, a chunk at a time. */
public final class StoredModel {
  /** No copy of the file is left. */
  public static final class Lost extends FedstreamException {
    private static final long serialVersionUID = 1L;

    public Lost(String subject) {
      super(
          Code.DATA_LOSS,
          subject + " was deleted while it was still needed: raise the results topic's retention");
    }
  }

  private final ResultLog log;
  private final ModelFile file;
  private @Nullable Bytes otherCopy;

  private StoredModel(ResultLog log, ModelFile file) {
    this.log = log;
    this.file = file;
  }

  /**
   * If this copy is deleted meanwhile, as after a renewal or an erasure, it goes on with another.
   */
  static Bytes bytes(ResultLog log, ModelFile file, long keptBytes) {
    int[] lengths = Ints.toArray(file.getLengthsList());
    StoredModel model = new StoredModel(log, file);
    Map<Integer, byte[]> kept = new HashMap<>();
    return Bytes.paged(
        lengths,
        Arrays.stream(lengths).asLongStream().sum() > keptBytes
            ? model::chunk
            : index -> kept.computeIfAbsent(index, model::chunk));
  }

  /** Searches at once, from the position if there is one. Empty if the topic has no whole copy. */
  public static Optional<Bytes> find(ResultLog log, String sha256, @Nullable Position hint) {
    return new ModelSearch(log, sha256, hint, 0, Long.MAX_VALUE)
        .finish()
        .map(file -> bytes(log, file, 0));
  }

  private byte[] chunk(int index) {
    if (otherCopy == null) {
      try {
        return log.value(file.getPartitions(index), file.getOffsets(index));
      } catch (UpdateLog.Deleted e) {
        otherCopy =
            find(log, file.getSha256(), null)
                .orElseThrow(() -> new Lost("the model " + file.getSha256()));
      }
    }
    long position =
        file.getLengthsList().subList(0, index).stream().mapToLong(length -> length).sum();
    return otherCopy.slice(position, file.getLengths(index)).toArray();
  }
}

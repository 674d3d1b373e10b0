package io.fedstream.flink;

import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.audit.ArchiveReader;
import io.fedstream.audit.Audit;
import io.fedstream.audit.Replay;
import io.fedstream.proto.Manifest;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A round that {@link Auditor#archive} copied to a folder. Nothing here uses the network. */
@PublicApi
public final class RoundArchive {
  private final ArchiveReader reader;
  private final Audit audit;

  private RoundArchive(ArchiveReader reader, AuditSecrets secrets) {
    this.reader = reader;
    this.audit = secrets.audit(reader.manifest());
  }

  /**
   * Reads the folder's index, and leaves no file open.
   *
   * @throws FedstreamException if a file is missing or malformed, or a model in it has changed
   */
  public static RoundArchive open(Path folder, AuditSecrets secrets) {
    return new RoundArchive(new ArchiveReader(folder), secrets);
  }

  /** As the folder has it, so not to be trusted before {@link #verify}. */
  public Manifest manifest() {
    return reader.manifest();
  }

  /**
   * Returns a sentence for each record that has changed, and for each way in which manifest or
   * result differ from what the archived log gives.
   *
   * @throws FedstreamException if nothing has changed, and yet the round cannot be judged again
   */
  public List<String> verify() {
    List<String> found = new ArrayList<>(reader.changes());
    try {
      found.addAll(audit.differences(reader));
    } catch (RuntimeException e) {
      // The machines trust markers, so a changed one can stop them in any way.
      if (found.isEmpty()) {
        throw e;
      }
      found.add(
          e instanceof FedstreamException known ? known.getMessage() : "the log does not replay");
    }
    return found;
  }

  /** The round as it would have ended if this client had sent nothing. */
  @InternalApi
  public Replay.Outcome replayWithout(String client) {
    return audit.without(client, reader);
  }
}

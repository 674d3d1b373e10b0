package io.fedstream.flink;

import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.audit.ArchiveFolder;
import io.fedstream.audit.ArchiveReader;
import io.fedstream.audit.Audit;
import io.fedstream.audit.ClusterRound;
import io.fedstream.audit.Replay;
import io.fedstream.client.Connection;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.TopicAdmin;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.round.lane.UpdateLog;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;

/** Checks a round against the topics, or archives it. It only reads them, and needs no job. */
@PublicApi
public final class Auditor {
  private static final String GONE = "its updates were pruned or have expired";

  private final KafkaAccess kafka;
  private final Connection connection;

  private final AuditSecrets secrets;

  /** Without the secret, markers are taken to be where the manifest says. */
  public Auditor(
      String bootstrap, String prefix, @Nullable Path kafkaConfig, @Nullable Path secretFile) {
    this(
        KafkaAccess.of(bootstrap, prefix, kafkaConfig),
        new AuditSecrets(Stream.ofNullable(secretFile).toList(), null));
  }

  private Auditor(KafkaAccess kafka, AuditSecrets secrets) {
    this.kafka = kafka;
    this.connection = kafka.connection();
    this.secrets = secrets;
  }

  /** A copy with these secrets in place of its own. */
  public Auditor withSecrets(AuditSecrets others) {
    return new Auditor(kafka, others);
  }

  /**
   * Returns a sentence for each way in which manifest or result differ from what the log gives.
   *
   * @throws FedstreamException if the round cannot be judged again
   */
  public List<String> verify(Manifest published) {
    return judge(published, secrets.audit(published)::differences);
  }

  /** The round as it would have ended if this client had sent nothing. */
  @InternalApi
  public Replay.Outcome replayWithout(Manifest published, String client) {
    Audit audit = secrets.audit(published);
    return judge(published, round -> audit.without(client, round));
  }

  /**
   * Copies the round into a new or empty folder, unless it is there already, and verifies the copy.
   * Returns what differs: a round that does not verify is archived all the same.
   *
   * @throws FedstreamException if the folder is taken, or the round's updates are gone
   */
  public List<String> archive(Manifest published, Path folder) {
    Audit audit = secrets.audit(published);
    return read(
        published,
        "the round cannot be archived: " + GONE,
        round -> {
          ArchiveFolder.create(folder, round, published);
          ArchiveReader copy = new ArchiveReader(folder);
          List<String> changes = copy.changes();
          try {
            return changes.isEmpty() ? audit.differences(copy) : changes;
          } catch (FedstreamException doesNotReplay) {
            if (doesNotReplay.code() == Code.UNAVAILABLE) {
              throw doesNotReplay; // A failure to read says nothing about the round.
            }
            return List.of(doesNotReplay.getMessage());
          }
        });
  }

  private <T> T judge(Manifest published, Function<ClusterRound, T> work) {
    return read(
        published,
        "the round cannot be judged again from the cluster: "
            + GONE
            + ", so check an archive of it, with verify --archive",
        work);
  }

  private <T> T read(Manifest published, String ifGone, Function<ClusterRound, T> work) {
    try (TopicAdmin admin = new TopicAdmin(kafka);
        ClusterRound round = new ClusterRound(kafka, admin, connection, published)) {
      try {
        return work.apply(round);
      } catch (UpdateLog.Deleted e) {
        throw round.metDeletedUpdate()
            ? new FedstreamException(Code.DATA_LOSS, ifGone, e)
            : Replay.gone("its base or optimiser state has expired");
      } catch (FedstreamException e) {
        throw round.metDeletedUpdate() ? new FedstreamException(Code.DATA_LOSS, ifGone, e) : e;
      }
    } catch (KafkaException e) {
      throw kafka.explain("read the topics", e);
    }
  }
}

package io.fedstream.flink;

import io.fedstream.PublicApi;
import io.fedstream.audit.Audit;
import io.fedstream.proto.Manifest;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The job's secret files that an audit may use.
 *
 * @param markerFiles a marker may be signed with any of them. With none, markers are taken to be
 *     where the manifest says.
 * @param noiseFile without it, all of a private round but its result and state is checked
 */
@PublicApi
public record AuditSecrets(List<Path> markerFiles, @Nullable Path noiseFile) {
  public static final AuditSecrets NONE = new AuditSecrets(List.of(), null);

  public AuditSecrets {
    markerFiles = List.copyOf(markerFiles);
  }

  Audit audit(Manifest published) {
    return new Audit(published, markerFiles, noiseFile);
  }

  /** Whether the round's result can be checked. */
  public boolean canRecompute(Manifest manifest) {
    return noiseFile != null || !manifest.hasPrivacy();
  }
}

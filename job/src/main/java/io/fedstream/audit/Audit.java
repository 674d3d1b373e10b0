package io.fedstream.audit;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.kafka.Deployment;
import io.fedstream.kafka.SecretFile;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.ResultSummary;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.RecordParser;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Headers;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Judges one round again with the secrets at hand, wherever its records lie. */
public final class Audit {
  private final Manifest published;
  private final boolean hasNoiseSecret;
  private final List<byte[]> markerSecrets;
  private final byte[] noiseSecret;

  /** Reads the secrets now, so that a bad file never passes for a fault of the round. */
  public Audit(Manifest published, List<Path> markerFiles, @Nullable Path noiseFile) {
    this.published = published;
    hasNoiseSecret = noiseFile != null;
    markerSecrets = markerFiles.stream().map(file -> SecretFile.read(file.toString())).toList();

    noiseSecret = noiseFile == null ? new byte[1] : SecretFile.read(noiseFile.toString());
  }

  public List<String> differences(RoundSource source) {
    Replay.Outcome outcome = Replay.of(published, evidence(source), parser(source));
    Manifest replayed = outcome.manifest();
    if (replayed.hasPrivacy() && !hasNoiseSecret) {
      return Differences.between(withoutDigests(published), withoutDigests(replayed));
    }
    List<String> found = new ArrayList<>(Differences.between(published, replayed));
    found.addAll(faults(source, Headers.TYPE_MODEL, replayed.getResult(), outcome.result()));
    if (replayed.hasState()) {
      found.addAll(faults(source, Headers.TYPE_STATE, replayed.getState(), outcome.state()));
    }
    return found;
  }

  public Replay.Outcome without(String client, RoundSource source) {
    if (published.getStart().hasPolicy()) {
      throw FedstreamException.invalid(
          "the round is secure, so no client can be taken out of its sum");
    }
    return Replay.of(published, evidence(source), Replay.without(client, parser(source)));
  }

  private List<String> faults(RoundSource source, String type, ResultSummary summary, Bytes right) {
    return new StoredCopies(source, published, type, summary, right).faults();
  }

  private static Manifest withoutDigests(Manifest manifest) {
    return manifest.toBuilder().clearResult().clearState().build();
  }

  private Replay.Evidence evidence(RoundSource source) {
    return new Replay.Evidence(
        source.updates(),
        source.results(),
        source::earlierManifest,
        context -> Noise.of(noiseSecret, context));
  }

  private Function<LogRecord, LaneInput> parser(RoundSource source) {
    if (markerSecrets.isEmpty()) {
      return new TrustedMarkers(published, source.updates());
    }
    RoundSource.TopicIds ids = source.topicIds();
    Signer markers = Deployment.markers(markerSecrets.get(0), ids.commands(), ids.updates());
    List<Long> noEnds = Collections.nCopies(published.getLanesCount(), Long.MAX_VALUE);
    markerSecrets.stream().skip(1).forEach(secret -> markers.acceptRetired(secret, noEnds));
    return new RecordParser(markers, 0)::parse;
  }
}

package io.fedstream.client.rounds;

import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.proto.Code;
import io.fedstream.wire.Encoding;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a history needs of one manifest. Nearly all of a manifest is about single sites, and its
 * readers pass over that undecoded unless {@link Detail#SITES} is asked for. Only they change it.
 */
final class ManifestSummary {
  /** A member's update, or a scorer's score. */
  record Contribution(
      String client, double weight, @Nullable Double norm, Map<String, Object> metrics) {}

  Code code = Code.OK;
  boolean trains = true;
  long closedAtMs;
  long memberCount;
  Map<String, Object> metrics = Map.of();
  @Nullable Double epsilon;

  /** The round whose result the scores belong to. */
  @Nullable Long scoredRound;

  long scorerCount;
  Map<String, Object> scores = Map.of();

  boolean hasStudy;
  @Nullable Long bestRound;

  // Only with the sites.
  String message = "";
  final List<Contribution> members = new ArrayList<>();
  final List<Contribution> scorers = new ArrayList<>();

  /** Empty for bytes that the job cannot have written: one stray must not stop every reader. */
  static Optional<ManifestSummary> read(byte[] manifest, Encoding encoding, Detail detail) {
    try {
      return Optional.of(
          encoding == Encoding.JSON
              ? JsonManifests.read(manifest, detail)
              : BinaryManifests.read(manifest, detail));
    } catch (IOException | IllegalStateException | IllegalArgumentException stray) {
      return Optional.empty();
    }
  }
}

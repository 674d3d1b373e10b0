package io.fedstream.client;

import io.fedstream.PublicApi;
import io.fedstream.proto.Code;
import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A round that has ended. A metric or score is a Double, or a list of them. Maps are sorted by
 * name.
 *
 * @param code OK if the round has a result, or took only scores
 * @param members how many updates count in it
 * @param metrics the weighted means of its updates' metrics
 * @param scores the weighted means of the scores of its result, which come in the next round
 * @param best whether its result is the best of the task's study
 * @param trains false for the round that takes only scores
 * @param scorers how many sites scored its result
 * @param epsilon what the task has spent so far, if it adds noise
 * @param message why it aborted. Null without {@link Detail#SITES}, as is {@code sites}.
 * @param sites each member, and each site that scored its result, by client id
 */
@PublicApi
public record HistoryEntry(
    long round,
    Code code,
    long members,
    Map<String, Object> metrics,
    Map<String, Object> scores,
    boolean best,
    boolean trains,
    long scorers,
    Instant closedAt,
    @Nullable Double epsilon,
    @Nullable String message,
    @Nullable Map<String, Site> sites) {

  /** How much of a history is read. */
  public enum Detail {
    ROUNDS,
    /** Through a gateway, this takes a coordinator's token. */
    SITES
  }

  /**
   * One site's part in a round. What it did not send is null or empty.
   *
   * @param norm the L2 norm of its change to the base
   */
  public record Site(
      @Nullable Double weight,
      @Nullable Double norm,
      Map<String, Object> metrics,
      @Nullable Double scoreWeight,
      Map<String, Object> scores) {}
}

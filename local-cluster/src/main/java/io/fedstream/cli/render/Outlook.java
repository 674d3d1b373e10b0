package io.fedstream.cli.render;

import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.TaskState;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/** What will close a round. A goal of 0 is none, or one that is not known. */
public record Outlook(long goal, Optional<Duration> timeLeft) {
  public static final Outlook UNKNOWN = new Outlook(0, Optional.empty());

  /** The status has the deadline, since it may have been extended and ends at the cut. */
  static Outlook of(TaskState.OpenRound round, RoundStatus status, Instant now) {
    long leftMs = Math.max(0, status.getDeadlineMs() - now.toEpochMilli());
    return new Outlook(
        round.getStart().getGoal(),
        status.hasDeadlineMs() ? Optional.of(Duration.ofMillis(leftMs)) : Optional.empty());
  }

  /** As in {@code 2 min 5 s left}. */
  public Optional<String> timeLeftInWords() {
    return timeLeft.map(
        left ->
            left.isZero()
                ? "the deadline has passed"
                : WaitingLines.span(Instant.EPOCH, Instant.EPOCH.plus(left)) + " left");
  }
}

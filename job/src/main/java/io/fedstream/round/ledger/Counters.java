package io.fedstream.round.ledger;

import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.RoundStatus.State;
import io.fedstream.round.proto.TallyOrBuilder;

/** FCP's counters, in each state of a round. */
public final class Counters {
  private Counters() {}

  static RoundStatus open(TallyOrBuilder tally) {
    long judged = tally.getIncluded() + tally.getFailed() + tally.getDiscarded();
    RoundStatus.Builder status = RoundStatus.newBuilder();
    return (tally.hasDeadlineMs() ? status.setDeadlineMs(tally.getDeadlineMs()) : status)
        .setState(tally.hasFirstCut() ? State.COMPLETING : State.STARTED)
        .setNumClientsCompleted(tally.getIncluded() + tally.getDiscarded())
        .setNumClientsFailed(tally.getFailed())
        .setNumClientsPending(tally.hasClients() ? tally.getClients() - judged : 0)
        .setNumInputsAggregatedAndIncluded(tally.getIncluded())
        .setNumInputsDiscarded(tally.getDiscarded())
        .addAllRejections(tally.getRejectionsList())
        .build();
  }

  /** After the cut: whoever was pending is aborted. */
  static RoundStatus closing(TallyOrBuilder tally) {
    RoundStatus open = open(tally);
    return open.toBuilder()
        .setState(State.COMPLETING)
        .setNumClientsAborted(open.getNumClientsPending())
        .clearNumClientsPending()
        .clearDeadlineMs()
        .build();
  }

  public static RoundStatus completed(RoundStatus closing) {
    return closing.toBuilder().setState(State.COMPLETED).build();
  }

  /** Whatever was included is discarded. */
  public static RoundStatus aborted(RoundStatus closing) {
    return closing.toBuilder()
        .setState(State.ABORTED)
        .setNumInputsDiscarded(closing.getNumClientsCompleted())
        .clearNumInputsAggregatedAndIncluded()
        .build();
  }
}

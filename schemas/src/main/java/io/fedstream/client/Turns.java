package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.rounds.Holdups;
import io.fedstream.client.rounds.Studies;
import io.fedstream.client.rounds.Transport;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.WrittenNames;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One site's loop over a task's rounds. It is {@link #hasNext} that waits. */
final class Turns implements Iterator<Turn> {
  /** A wait on Kafka notices an outage only when it begins anew. */
  private static final Duration WAIT = Duration.ofSeconds(25);

  /** The round may be waiting for this site, so a rejection must not go unseen for long. */
  private static final Duration WAIT_WHILE_UNJUDGED = Duration.ofSeconds(2);

  private final SiteLink link;
  private final Transport transport;
  private final Outages outages;
  private final String task;
  private final String givenId;
  private final @Nullable SigningKey key;
  private final Duration waitForStart;

  private @Nullable Turn newest;
  private boolean isTaken;
  private boolean isOver;

  Turns(SiteLink link, String task, String id, @Nullable SigningKey key, Duration waitForStart) {
    this.link = link;
    this.transport = link.transport();
    this.outages = new Outages(link.notes());
    this.task = task;
    this.givenId = id;
    this.key = key;
    this.waitForStart = waitForStart;
  }

  @Override
  public boolean hasNext() {
    if (!isOver && newest == null) {
      join();
    }
    if (!isOver && newest != null && isTaken) {
      newest.end();
      take(awaitRoundAfter(newest));
    }
    return !isOver;
  }

  @Override
  public Turn next() {
    if (!hasNext() || newest == null) {
      throw new NoSuchElementException(name() + " is finished");
    }
    isTaken = true;
    return newest;
  }

  private void join() {
    link.masking().ifPresent(masks -> outages.waitOut(() -> masks.check(task, givenId, key)));
    TaskState state = outages.waitOut(() -> transport.state(task));
    if (TaskStates.lastStarted(state) < 0 && !TaskStates.isFinished(state)) {
      awaitStart();
    }
    take(Studies.hasTurnAfter(state, -1) ? state : awaitRoundAfter(null));
    if (newest != null && newest.isAlreadyDone()) {
      link.notes().accept("this site already counts in " + newest + ", and waits for the next");
      isTaken = true;
    }
  }

  private void awaitStart() {
    String hint =
        WrittenNames.nearest(
                outages.waitOut(transport::states).stream()
                    .filter(other -> !other.getDeleted() && !other.getTask().equals(task))
                    .map(TaskState::getTask),
                task)
            .map(near -> ": did you mean " + Text.quote(near) + "?")
            .orElse("");
    link.notes().accept(name() + " has not started, so this site waits for it" + hint);
    Deadline deadline = new Deadline(waitForStart);
    if (outages
        .waitOut(() -> transport.awaitState(task, s -> TaskStates.lastStarted(s) >= 0, deadline))
        .isEmpty()) {
      throw new FedstreamException(
          Code.NOT_FOUND, deadline.missed(name() + " did not start").getMessage() + hint);
    }
  }

  private TaskState awaitRoundAfter(@Nullable Turn last) {
    long after = last == null ? -1 : last.number();
    while (true) {
      Duration wait = last != null && last.isUnjudged() ? WAIT_WHILE_UNJUDGED : WAIT;
      TaskState state = outages.waitOut(() -> transport.awaitTurn(task, after, new Deadline(wait)));
      if (last != null) {
        last.checkUnjudged();
      }
      if (Studies.hasTurnAfter(state, after)) {
        return state;
      }
    }
  }

  /**
   * A secure round gives a turn only once it is ready. Returns the state of the first that does.
   */
  private TaskState awaitOffers(TaskState first, Masking masks) {
    Predicate<TaskState> isDecided =
        state ->
            TaskStates.isFinished(state)
                || (state.hasOpen()
                    && !state.getOpen().getSecure().getClosed()
                    && (Masking.isReady(state) || !masks.isOwn(state)));
    TaskState state = first;
    for (boolean hasSaid = false; !isDecided.test(state); ) {
      state =
          outages.waitOut(
              () ->
                  transport
                      .awaitState(task, isDecided, new Deadline(WAIT))
                      .orElseGet(() -> transport.state(task)));
      List<String> missing = state.getOpen().getSecure().getMissingOffersList();
      if (!hasSaid && !missing.isEmpty()) {
        hasSaid = true;
        link.notes()
            .accept(
                name() + " has " + Holdups.ofHolders("offer", missing) + ", so this site waits");
      }
    }
    return state;
  }

  private void take(TaskState given) {
    TaskState state = link.masking().map(masks -> awaitOffers(given, masks)).orElse(given);
    if (TaskStates.isFinished(state)) {
      isOver = true;
      link.notes()
          .accept(
              name()
                  + TaskStates.finish(state)
                      .filter(finish -> !state.getDeleted())
                      .map(finish -> " has " + Studies.describe(finish))
                      .orElse(" was deleted"));
    } else if (state.getOpen().getStart().hasAsync()) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          name() + " is asynchronous, so it has no turns: use newestModel and Update.ofCurrent");
    } else {
      // Before the site computes anything from what the round gives it.
      link.masking()
          .ifPresentOrElse(
              masks -> masks.masker(state, givenId, key), () -> Masking.refuseIfSecure(state));
      newest = new Turn(link, state, outages.waitOut(() -> transport.clientId(givenId)), key);
      isTaken = false;
    }
  }

  private String name() {
    return "task " + Text.quote(task);
  }
}

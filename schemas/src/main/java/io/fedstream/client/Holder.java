package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.gateway.GatewayHttp;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Transport;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.secure.KeyHolder;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.secure.SecureRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.wire.TaskStates;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * A key holder of a secure task. It makes an offer for each round, and answers once. It may be
 * killed at any moment, and goes on from its folder.
 */
@PublicApi
public final class Holder implements AutoCloseable {
  /** A wait on Kafka notices an outage only when it begins anew. */
  private static final Duration WAIT = Duration.ofSeconds(25);

  /** Long, since an answer is large and a job that is down will find the first one. */
  private static final Duration RESEND_AFTER = Duration.ofMinutes(5);

  /** What the task's state asks of this holder. */
  private record Due(long round, boolean isAnswer) {}

  private final SecurePolicy policy;
  private final SigningKey key;
  private final Consumer<String> notes;
  private final KeyHolder keys;
  private final SiteLink link;

  /**
   * Checks the key and the folder, and reaches no server yet.
   *
   * @param connection has the policy, from {@link Connection#withPolicy}
   * @param dataFolder its own, which must never be copied or restored from a backup
   * @param notes gets a sentence for each offer, answer, refusal and outage
   */
  public Holder(Connection connection, SigningKey key, Path dataFolder, Consumer<String> notes) {
    this.policy =
        connection
            .policy()
            .orElseThrow(() -> FedstreamException.invalid("a holder needs the policy"));
    this.key = key;
    this.notes = notes;
    this.keys = new KeyHolder(policy, key.key(), dataFolder);
    this.link = new SiteLink(connection, notes);
  }

  /** Its name in the policy. */
  public String id() {
    return keys.id();
  }

  /**
   * Serves every round of the task, and waits out outages, until the thread is interrupted.
   *
   * @param onReady runs once it has reached the task
   */
  public void serve(Runnable onReady) {
    Outages outages = new Outages(notes);
    try {
      TaskState state = outages.waitOut(this::join);
      onReady.run();
      while (!Thread.currentThread().isInterrupted()) {
        state = actAndWait(state, outages);
      }
    } catch (RuntimeException e) {
      if (!Thread.currentThread().isInterrupted()) {
        throw e;
      }
    }
  }

  @Override
  public void close() {
    boolean interrupted = Thread.interrupted(); // Kafka's clients would not close.
    try (keys) {
      link.close();
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private TaskState join() {
    String invited = link.transport().clientId(id());
    if (!invited.equals(id())) {
      throw FedstreamException.invalid(
          "the token is that of "
              + Text.quote(invited)
              + ", and the key that of holder "
              + Text.quote(id()));
    }
    link.transport().connection().gateway().ifPresent(unused -> requireHoldersToken());
    return link.transport().state(policy.task());
  }

  private void requireHoldersToken() {
    try (GatewayHttp http = new GatewayHttp(link.transport().connection())) {
      if (!http.invitation().role().equals("holder")) {
        throw FedstreamException.invalid("the token is not a holder's: invite with --role holder");
      }
    }
  }

  /** What it has sent is sent again if the job has not taken it in good time. */
  private TaskState actAndWait(TaskState state, Outages outages) {
    keys.forgetThrough(TaskStates.lastEnded(state));
    Optional<Due> due = due(state);
    Optional<String> objection = due.flatMap(unused -> keys.objection(state.getOpen()));
    objection.ifPresent(notes);
    Optional<Due> sent = due.filter(unused -> objection.isEmpty());
    sent.ifPresent(what -> notes.accept(outages.waitOut(() -> send(state.getOpen(), what))));
    Deadline resend = new Deadline(RESEND_AFTER);
    Predicate<TaskState> hasChanged =
        next -> !due(next).equals(due) || TaskStates.lastEnded(next) > TaskStates.lastEnded(state);
    Transport transport = link.transport();
    while (sent.isEmpty() || !resend.passed()) {
      Optional<TaskState> next =
          outages.waitOut(
              () -> transport.awaitState(policy.task(), hasChanged, new Deadline(WAIT)));
      if (next.isPresent()) {
        return next.get();
      }
    }
    return outages.waitOut(() -> transport.state(policy.task()));
  }

  private Optional<Due> due(TaskState state) {
    TaskState.SecureRound secure = state.getOpen().getSecure();
    boolean isAnswer = secure.hasRequest() && secure.getMissingAnswersList().contains(id());
    boolean isForeign = !policy.governs(state.getOpen().getStart());
    boolean isOffer =
        !secure.getClosed() && (isForeign || secure.getMissingOffersList().contains(id()));
    return state.hasOpen() && (isAnswer || isOffer)
        ? Optional.of(new Due(state.getOpen().getRound(), isAnswer))
        : Optional.empty();
  }

  /** Returns what to tell its owner. */
  private String send(TaskState.OpenRound open, Due due) {
    RoundId round = new RoundId(policy.task(), open.getRound());
    SecureRecord record;
    try {
      record =
          due.isAnswer()
              ? keys.answer(open, () -> request(round, open.getSecure().getRequest()))
              : keys.offer(open);
    } catch (FedstreamException e) {
      if (e.code() != Code.NOT_FOUND && e.code() != Code.DATA_LOSS) {
        throw e;
      }
      return "the request of " + round + " is out of reach: " + e.getMessage();
    }
    link.delivery()
        .send(
            Update.of(round.task(), round.number(), id(), record.values())
                .asSecure(record)
                .signedBy(key),
            Progress.NONE);
    link.delivery().flush();
    String refusal = SecureMessages.unverified(record.message()).getAnswer().getRefusal();
    return refusal.isEmpty()
        ? "sent the " + (due.isAnswer() ? "answer" : "offer") + " for " + round
        : "refused to answer in " + round + ": " + refusal;
  }

  private Bytes request(RoundId round, TaskState.EndedRound where) {
    Limits.check(
        "the size of the request", where.getResult().getSize(), KeyHolder.MAX_REQUEST_BYTES);
    return link.transport().request(round, where);
  }
}

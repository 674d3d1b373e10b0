package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.client.rounds.Holdups;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Studies;
import io.fedstream.client.rounds.Transport;
import io.fedstream.client.rounds.Verdicts;
import io.fedstream.proto.Abort;
import io.fedstream.proto.AddClients;
import io.fedstream.proto.ClientRange;
import io.fedstream.proto.CloseClient;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Event;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Extend;
import io.fedstream.proto.GetStatus;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Ids;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.WrittenDuration;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/**
 * A handle on one round, valid while its {@link Coordinator} is open. It holds no state, so any
 * thread or process may have one. A refusal by the job is a {@link FedstreamException}.
 */
@PublicApi
public final class Round {
  private final RoundId id;
  private final Transport transport;
  private final Duration timeout;

  Round(RoundId id, Transport transport) {
    this.id = id;
    this.transport = transport;
    this.timeout = transport.connection().timeout();
  }

  public String task() {
    return id.task();
  }

  public long number() {
    return id.number();
  }

  /** An update for this round, ready for a {@link Sender}. */
  public Update update(String client, Bytes content) {
    return Update.of(task(), number(), client, content);
  }

  /** Admits the next ids, in a round that was started with a number of clients. */
  public ClientRange addClients(long count) {
    var add = AddClients.newBuilder().setCount(count);
    return transport.ask(id, Command.newBuilder().setAddClients(add)).getClients();
  }

  /** Closes a client that has not been judged yet: discarded if the code is OK, else failed. */
  public void closeClient(String client, Code code, String message) {
    var close = CloseClient.newBuilder().setClient(client).setCode(code).setMessage(message);
    transport.ask(id, Command.newBuilder().setCloseClient(close));
  }

  /**
   * The counters, which cover every update that Kafka acknowledged before the call. For a round
   * that has been closed, the final ones. NOT_FOUND if the round was never started.
   */
  public RoundStatus status() {
    return findManifest().map(Manifest::getStatus).orElseGet(this::askForStatus);
  }

  /**
   * The counters with what an open or closing round is waiting for: missing clients, unfinished
   * uploads, and lanes that are behind. If some are, the type is {@code waiting}, and the counters
   * lack their updates.
   */
  public Event report() {
    return report(timeout);
  }

  private Event report(Duration patience) {
    return findManifest()
        .map(this::statusEvent)
        .orElseGet(() -> ask(GetStatus.newBuilder().setReport(true), patience));
  }

  /** The {@link #report} in a few words. Empty if the round has ended, or none comes in 5 s. */
  public Optional<String> waitingFor() {
    return Holdups.find(this::report);
  }

  /** Moves the deadline by that much, counted from now if it has passed. Returns the new one. */
  public Instant extend(Duration by) {
    var extend = Extend.newBuilder().setBy(WrittenDuration.toProto(by));
    return Instant.ofEpochMilli(
        transport.ask(id, Command.newBuilder().setExtend(extend)).getStatus().getDeadlineMs());
  }

  /**
   * Whether a client counts, and if not, why. It is final once the round has ended. Until then it
   * comes from receipts, and is empty if the client has none.
   */
  public Optional<Receipt> verdict(String client) {
    Verdicts verdicts = new Verdicts(transport, id, Ids.check("the client id", client));
    return isOpen() ? verdicts.open() : verdicts.ended(awaitManifest());
  }

  /** Closes the round, and waits for its result. Throws the cause if the round aborts instead. */
  public Result complete() {
    requestCompletion();
    return awaitResult();
  }

  /** Closes the round, and returns once the job has answered. Harmless to repeat. */
  public void requestCompletion() {
    transport.ask(id, Command.newBuilder().setComplete(Complete.getDefaultInstance()));
  }

  /**
   * Ends the study or asynchronous run that this round is part of. Closes its open round, and
   * returns that.
   */
  public Round endRun() {
    Event answer =
        transport.ask(id, Command.newBuilder().setComplete(Complete.newBuilder().setLast(true)));
    return new Round(new RoundId(task(), answer.getRound()), transport);
  }

  /**
   * Waits until the round has ended. Empty unless it has an export and the task's newest result.
   */
  public Optional<ExportOutcome> awaitExport() {
    return TaskStates.outcome(awaitEnd(), number())
        .filter(EndedRound::hasExport)
        .map(EndedRound::getExport);
  }

  /** Ends the round without a result, and returns its manifest. */
  public Manifest abort(String message) {
    transport.ask(id, Command.newBuilder().setAbort(Abort.newBuilder().setMessage(message)));
    return awaitManifest();
  }

  /** Waits until the round has ended, or even started. Throws the cause if it has no result. */
  public Result awaitResult() {
    return awaitResult(Progress.NONE);
  }

  public Result awaitResult(Progress download) {
    TaskState state = awaitEnd();
    EndedRound ended =
        TaskStates.outcome(state, number()).orElseGet(() -> TaskStates.outcome(manifest(state)));
    if (ended.getCode() != Code.OK) {
      String cause = ended.getMessage().isEmpty() ? "" : ": " + Text.printable(ended.getMessage());
      throw new FedstreamException(ended.getCode(), id + " was aborted" + cause);
    }
    Studies.requireResult(id, ended);
    Spool spool = Spool.suiting(ended.getResult().getSize());
    try {
      return new Result(id, ended.getResult(), transport.result(id, ended, spool, download), spool);
    } catch (RuntimeException e) {
      spool.close();
      throw e;
    }
  }

  /** Waits until the round has ended. A round that aborted has a manifest too. */
  public Manifest awaitManifest() {
    Manifest manifest = manifest(awaitEnd());
    return manifest.hasStart()
        ? manifest.toBuilder().setStart(PackedTensors.unpack(manifest.getStart())).build()
        : manifest;
  }

  @Override
  public String toString() {
    return id.toString();
  }

  /** A site may not send commands, so it cannot wait for the job to catch up. */
  private boolean isOpen() {
    try {
      return status().getState() == RoundStatus.State.STARTED;
    } catch (FedstreamException e) {
      if (e.code() != Code.PERMISSION_DENIED) {
        throw e;
      }
      return findManifest().isEmpty();
    }
  }

  private TaskState awaitEnd() {
    Deadline deadline = new Deadline(timeout);
    return transport
        .awaitState(task(), state -> TaskStates.lastEnded(state) >= number(), deadline)
        .orElseThrow(() -> unended(deadline));
  }

  private FedstreamException unended(Deadline deadline) {
    FedstreamException missed = deadline.missed(id + " did not end");
    return OpenTransactions.explain(
        transport.connection(),
        waitingFor()
            .map(
                holdups ->
                    new FedstreamException(missed.code(), missed.getMessage() + ": " + holdups))
            .orElse(missed));
  }

  /** A round that was skipped has none, nor has one that --from-now left behind. */
  private Manifest manifest(TaskState state) {
    String why = " has not been started, or Kafka has no manifest of it";
    return transport
        .findManifest(state, id)
        .orElseThrow(() -> new FedstreamException(Code.NOT_FOUND, id + why));
  }

  private RoundStatus askForStatus() {
    RoundStatus status = ask(GetStatus.newBuilder(), timeout).getStatus();
    return status.getState() == RoundStatus.State.STARTED ? status : awaitManifest().getStatus();
  }

  private Event ask(GetStatus.Builder question, Duration patience) {
    try {
      return transport.ask(id, Command.newBuilder().setStatus(question), patience);
    } catch (FedstreamException refusal) {
      if (refusal.code() != Code.NOT_FOUND) {
        throw refusal;
      }
      // The job forgets old rounds, and may have published this one since we last looked.
      return findManifest()
          .map(this::statusEvent)
          .orElseThrow(() -> new FedstreamException(Code.NOT_FOUND, id + " has not been started"));
    }
  }

  private Event statusEvent(Manifest ended) {
    return Event.newBuilder()
        .setTask(task())
        .setRound(number())
        .setType(EventTypes.STATUS)
        .setStatus(ended.getStatus())
        .build();
  }

  private Optional<Manifest> findManifest() {
    return transport.findManifest(transport.state(task()), id);
  }
}

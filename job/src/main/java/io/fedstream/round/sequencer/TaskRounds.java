package io.fedstream.round.sequencer;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.util.Durations;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.ClientRange;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Event;
import io.fedstream.proto.PrivacyAccount;
import io.fedstream.proto.Start;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.TaskHistory;
import io.fedstream.round.proto.TaskHistory.Round;
import io.fedstream.round.proto.TaskHistory.Round.Phase;
import io.fedstream.round.spec.ClientNumbers;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.spec.Schedule;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Ids;
import io.fedstream.wire.PackedTensors;
import java.time.Instant;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The rounds of one task, as its commands move them.
 *
 * <pre>
 * (none) -- Start --&gt; OPEN -- Complete --&gt; COMPLETE_SENT
 *                      |  \--- Abort -----&gt; ABORT_SENT
 *                      AddClients, CloseClient, Extend, GetStatus
 *
 * secure:           OPEN -- Complete --&gt; AWAITS_ANSWERS -- the job's Complete --&gt; COMPLETE_SENT
 *                                         |  \--- Abort ---------------------------&gt; ABORT_SENT
 *                                         Extend, GetStatus
 * </pre>
 *
 * A Start needs a higher number than any before it, and no round open. A refusal is a {@link
 * FedstreamException}, after which the caller drops the builders.
 *
 * @param kept the task's {@link KeptSettings}
 * @param marker has the command's time and version, and takes what the command adds
 */
record TaskRounds(
    TaskHistory.Builder history,
    Budget budget,
    LoggedSettings equipment,
    Start kept,
    Marker.Builder marker) {
  enum Effect {
    /** The lanes must act on the command. */
    MARK,
    /** It repeats an earlier command. Its answer still waits for the lanes, as the first did. */
    REPEAT,
    NONE
  }

  /** Repeats of older rounds' commands are refused, so that state does not grow with rounds. */
  private static final int REMEMBERED_ROUNDS = 8;

  private static final int SHOWN_TENSORS = 5;
  private static final int LISTED_TENSORS = 100;

  private static final long LATEST_DEADLINE_MS =
      Instant.parse("9999-12-31T23:59:59Z").toEpochMilli();

  /**
   * A goal may close the round that the last Complete names before it arrives. DeleteTask names
   * none.
   */
  Command addressed(Command command) {
    if (command.hasDeleteTask()) {
      return command.toBuilder()
          .setRound(
              history.getRecentCount() > 0
                  ? newest().getRound()
                  : history.getHighestRoundLeftBehind())
          .build();
    }
    if (!command.getComplete().getLast() || history.getRecentCount() == 0) {
      return command;
    }
    Round newest = newest();
    boolean isOfRun =
        newest.hasRunFirstRound()
            && command.getRound() >= newest.getRunFirstRound()
            && command.getRound() <= newest.getRound();
    return isOfRun ? command.toBuilder().setRound(newest.getRound()).build() : command;
  }

  /** Whether the job may follow the newest round with another, and so needs its Start. */
  boolean isInRun() {
    return history.getRecentCount() > 0 && newest().hasRunFirstRound();
  }

  /** After a round of the run that {@code first} began has closed. Returns whether it goes on. */
  boolean openNext(Start first, Command closing, Event.Builder answer) {
    if (closing.hasAbort() || closing.getComplete().getLast()) {
      return false;
    }
    Start next =
        Schedule.of(first)
            .next(first, newest().getRunFirstRound(), closing.getRound())
            .orElse(null);
    if (next == null) {
      return false;
    }
    try {
      Start unpacked = PackedTensors.unpack(next);
      begin(closing.getRound() + 1, unpacked, RoundSpec.of(unpacked), StartDigests.of(unpacked));
    } catch (FedstreamException e) {
      answer.setMessage("no further round opens: " + e.getMessage());
      return false;
    }
    marker.setNext(next);
    return true;
  }

  /** Leaves the command in the marker, with a Start's defaults filled in. */
  Effect apply(Command command, Event.Builder answer) {
    marker.setCommand(command);
    return switch (command.getKindCase()) {
      case START -> start(command.getRound(), PackedTensors.unpack(command.getStart()), answer);
      case ADD_CLIENTS -> addClients(command, answer);
      case CLOSE_CLIENT -> closeClient(command, answer);
      case COMPLETE -> complete(command, answer);
      case ABORT -> close(command.getRound(), Phase.ABORT_SENT, true, answer);
      case STATUS -> status(command.getRound(), answer);
      case EXTEND -> extend(command, answer);
      case DELETE_TASK -> delete(command, answer);
      case KIND_NOT_SET -> throw new IllegalStateException("the reader lets no such command by");
    };
  }

  private Effect start(long number, Start given, Event.Builder answer) {
    answer.setType(EventTypes.STARTED);
    if (given.hasClients()) {
      answer.setClients(ClientRange.newBuilder().setCount(given.getClients()));
    }
    StartDigests digests = StartDigests.of(given);
    Round.Builder same = find(number);
    if ((same != null && digests.repeats(same)) || study().began(number, digests)) {
      return Effect.REPEAT;
    }
    StartResolver.Resolution resolved =
        new StartResolver(
                marker.getVersion(), answer.getTask(), number, kept, followsRound(), budget)
            .resolve(given);
    if (same != null) {
      throw notNow(
          "round "
              + number
              + " was already started, with other settings"
              + differences(same, digests));
    }
    if (history.hasHighestRoundLeftBehind() && number <= history.getHighestRoundLeftBehind()) {
      throw mustRise(history.getHighestRoundLeftBehind());
    }
    if (history.getRecentCount() > 0) {
      Round last = newest();
      if (number < last.getRound()) {
        throw mustRise(last.getRound());
      }
      requireOver(last);
    }
    resolved.spec().schedule().checkOpens(number);
    checkPrerequisites(resolved.start(), resolved.spec());
    begin(number, resolved.start(), resolved.spec(), digests);
    if (given.hasRepeat()) {
      study().enter(digests.whole(), false);
    }
    marker.getCommandBuilder().setStart(resolved.packed());
    nameKeptTensors(resolved.spec().keptTensors(), answer);
    if (given.getPrivacy().hasClipNorm()
        && given.getPrivacy().getNoiseMultiplier() == 0
        && resolved.spec().isNoisy()) {
      answer.setMessage(
          "the task keeps its noiseMultiplier until a Start resets privacy"
              + (answer.getMessage().isEmpty() ? "" : "; " + answer.getMessage()));
    }
    return Effect.MARK;
  }

  private boolean followsRound() {
    return history.getRecentCount() > 0 || (!history.getDeleted() && history.hasRoundLeftBehind());
  }

  private static String differences(Round.Builder first, StartDigests second) {
    return first.getStartFieldDigestsCount() == 0
        ? ""
        : " for " + String.join(", ", second.differingFrom(first.getStartFieldDigestsMap()));
  }

  private static void nameKeptTensors(List<String> names, Event.Builder answer) {
    if (!names.isEmpty()) {
      String shown =
          names.stream().limit(SHOWN_TENSORS).map(Text::quote).collect(Collectors.joining(", "));
      answer
          .addAllKeptTensors(names.stream().limit(LISTED_TENSORS).toList())
          .setMessage(
              "noise covers only floats, so the base's values stay in "
                  + shown
                  + (names.size() > SHOWN_TENSORS
                      ? " and " + (names.size() - SHOWN_TENSORS) + " more"
                      : ""));
    }
  }

  StudyRounds study() {
    return new StudyRounds(this);
  }

  void checkPrerequisites(Start start, RoundSpec spec) {
    if (spec.needsEarlierResult() && !followsRound()) {
      throw notNow(
          "the round starts from a model, and the task has no earlier result: upload one with"
              + " fedstream model put and give its SHA-256 as base, or give base none for zeros");
    }
    if (start.hasExport() && !equipment.getExports()) {
      throw notNow("the round has an export, and the job was submitted without --export-root");
    }
    if (spec.isNoisy() && equipment.getNoiseFingerprint().isEmpty()) {
      throw notNow("the round needs noise, and the job was submitted without --noise-secret-file");
    }
  }

  /** Takes the Start unpacked. Changes nothing if it throws. */
  void begin(long number, Start start, RoundSpec spec, StartDigests digests) {
    long clientLimit = budget.limits().getClientsPerRound();
    Budget.checkClients(0, start.getClients(), clientLimit);
    PrivacyAccount account =
        spec.takesOnlyScores()
            ? history.getPrivacy()
            : Accountant.charge(history.getPrivacy(), start.getPrivacy(), spec);
    Round.Builder round =
        Round.newBuilder()
            .setRound(number)
            .setStartSha256(digests.whole())
            .setClientLimit(clientLimit)
            .setStateBytes(budget.reserve(start, spec));
    if (start.hasResolved()) {
      round.putAllStartFieldDigests(digests.byField()).setResolvedSha256(StartDigests.whole(start));
    }
    spec.schedule().firstRound(number).ifPresent(round::setRunFirstRound);
    if (spec.isMasked()) {
      round.setAnswerTimeMs(Durations.toMillis(start.getDeadline()));
    }
    if (spec.isNoisy() && !spec.takesOnlyScores()) {
      round.setPrivacyBefore(history.getPrivacy());
      marker.setPrivacy(Accountant.spent(account));
    }
    if (history.getRecentCount() > 0) {
      marker.setPreviousRound(newest().getRound());
    } else if (history.hasRoundLeftBehind()) {
      marker.setPreviousRound(history.getRoundLeftBehind());
    }
    if (start.hasDeadline()) {
      round.setDeadlineMs(marker.getCommandTimestampMs() + Durations.toMillis(start.getDeadline()));
      marker.setDeadlineMs(round.getDeadlineMs());
    }
    marker
        .setLimits(budget.limits())
        .setAccount(account)
        .setSoftwareVersion(equipment.getSoftwareVersion())
        .setFollowsDeletion(history.getDeleted());
    history.clearDeleted().clearRoundLeftBehind();
    history
        .setPrivacy(account)
        .addRecent(start.hasClients() ? round.setClients(start.getClients()) : round);
    if (history.getRecentCount() > REMEMBERED_ROUNDS) {
      history.removeRecent(0);
    }
  }

  Round newest() {
    return history.getRecent(history.getRecentCount() - 1);
  }

  private Effect addClients(Command command, Event.Builder answer) {
    Round.Builder round = open(command.getRound());
    long count = command.getAddClients().getCount();
    if (!round.hasClients()) {
      throw notNow("the round was started without a number of clients, so any id may join");
    }
    if (count <= 0) {
      throw invalid("the count of clients to add must be positive, but is " + count);
    }
    answer.setType(EventTypes.CLIENTS_ADDED);
    Event previous = round.getLastAddition();
    if (!command.getCommandId().isEmpty()
        && command.getCommandId().equals(previous.getCommandId())
        && count == previous.getClients().getCount()) {
      answer.setClients(previous.getClients());
      return Effect.REPEAT;
    }
    Budget.checkClients(round.getClients(), count, round.getClientLimit());
    answer.setClients(ClientRange.newBuilder().setFirst(round.getClients()).setCount(count));
    round.setClients(round.getClients() + count).setLastAddition(answer);
    return Effect.MARK;
  }

  private Effect closeClient(Command command, Event.Builder answer) {
    Round.Builder round = started(command.getRound());
    String client = Ids.check("the client to close", command.getCloseClient().getClient());
    if (round.hasClients() && !ClientNumbers.isAmong(client, round.getClients())) {
      throw invalid(ClientNumbers.unknown(client, round.getClients()));
    }
    answer.setType(EventTypes.CLIENT_CLOSED).setMessage("client " + Text.quote(client));
    return round.getPhase() == Phase.OPEN ? Effect.MARK : Effect.REPEAT;
  }

  private Effect extend(Command command, Event.Builder answer) {
    long byMs = RoundSpec.checkDuration("the time to extend by", command.getExtend().getBy());
    Round.Builder round = unfinished(command.getRound());
    if (!round.hasDeadlineMs()) {
      throw notNow("round " + round.getRound() + " has no deadline to move");
    }
    answer.setType(EventTypes.EXTENDED);
    if (!command.getCommandId().isEmpty()
        && command.getCommandId().equals(round.getLastExtensionId())) {
      return Effect.REPEAT;
    }
    long deadlineMs = Math.max(round.getDeadlineMs(), marker.getCommandTimestampMs()) + byMs;
    if (deadlineMs > LATEST_DEADLINE_MS) {
      throw invalid("the deadline would lie beyond the year 9999");
    }
    round.setDeadlineMs(deadlineMs).setLastExtensionId(command.getCommandId());
    marker.setDeadlineMs(deadlineMs);
    return Effect.MARK;
  }

  /** The number stays since manifests do, and the account since the data may be the same. */
  private Effect delete(Command command, Event.Builder answer) {
    if (!history.hasLastMarkerOffset()) {
      throw new FedstreamException(
          Code.NOT_FOUND, "there is no task " + Text.quote(command.getTask()));
    }
    if (history.getRecentCount() > 0) {
      requireOver(newest());
      history.setRoundLeftBehind(command.getRound());
    }
    history.clearRecent().setHighestRoundLeftBehind(command.getRound()).setDeleted(true);
    answer.setType(EventTypes.DELETED);
    return Effect.MARK;
  }

  private void requireOver(Round last) {
    study().leave();
    if (last.getPhase() == Phase.OPEN) {
      throw notNow("round " + last.getRound() + " is still open: complete or abort it first");
    }
    if (last.getPhase() == Phase.AWAITS_ANSWERS) {
      throw notNow(
          "round "
              + last.getRound()
              + " waits for its holders' answers: wait for its result, or abort it");
    }
  }

  private Effect complete(Command command, Event.Builder answer) {
    Round.Builder round = find(command.getRound());
    boolean isOfAnswers = command.getComplete().getAnswers();
    boolean isOpen =
        round != null && round.getPhase() == (isOfAnswers ? Phase.AWAITS_ANSWERS : Phase.OPEN);
    long deadlineMs = command.getComplete().getDeadlineMs();
    boolean wasMoved = round != null && deadlineMs > 0 && deadlineMs < round.getDeadlineMs();
    if ((!isOpen || wasMoved)
        && (isOfAnswers || command.getComplete().getTrigger() != Complete.Trigger.COORDINATOR)) {
      return Effect.NONE; // A goal or a deadline lost a race, or was replayed. Nobody is waiting.
    }
    boolean isFirstCut =
        round != null
            && round.hasAnswerTimeMs()
            && !isOfAnswers
            && round.getPhase() != Phase.COMPLETE_SENT;
    return close(
        command.getRound(),
        isFirstCut ? Phase.AWAITS_ANSWERS : Phase.COMPLETE_SENT,
        command.getComplete().getLast(),
        answer);
  }

  private Effect close(long number, Phase how, boolean isLast, Event.Builder answer) {
    answer.setType(EventTypes.CLOSING);
    if (isLast && started(number).getAwaitsConclusion()) {
      started(number).setIsLast(true);
    }
    if (started(number).getPhase() == how) {
      return Effect.REPEAT;
    }
    Round.Builder round = unfinished(number);
    if (how == Phase.AWAITS_ANSWERS) {
      awaitAnswers(round);
      return Effect.MARK;
    }
    if (!round.getAwaitsConclusion()) {
      budget.release(round.getStateBytes());
    }
    if (how == Phase.ABORT_SENT && round.hasPrivacyBefore()) {
      history.setPrivacy(Accountant.refund(history.getPrivacy(), round.getPrivacyBefore()));
    }
    round.setPhase(how).clearLastAddition().clearPrivacyBefore().clearLastExtensionId();
    return Effect.MARK;
  }

  /** The holders get as long as the sites had. */
  private void awaitAnswers(Round.Builder round) {
    round.setPhase(Phase.AWAITS_ANSWERS);
    marker.setAwaitsAnswers(true);
    if (round.getAnswerTimeMs() > 0) {
      round.setDeadlineMs(marker.getCommandTimestampMs() + round.getAnswerTimeMs());
      marker.setDeadlineMs(round.getDeadlineMs());
    }
  }

  private Effect status(long number, Event.Builder answer) {
    if (find(number) == null) {
      throw new FedstreamException(Code.NOT_FOUND, unknown(number));
    }
    answer.setType(EventTypes.STATUS);
    return Effect.MARK;
  }

  private Round.Builder unfinished(long number) {
    return started(number).getPhase() == Phase.AWAITS_ANSWERS ? started(number) : open(number);
  }

  private Round.Builder open(long number) {
    Round.Builder round = started(number);
    if (round.getPhase() != Phase.OPEN) {
      String how = round.getPhase() == Phase.ABORT_SENT ? "aborted" : "completed";
      throw notNow("round " + number + " was already " + how);
    }
    return round;
  }

  private Round.Builder started(long number) {
    Round.Builder round = find(number);
    if (round == null) {
      throw notNow(unknown(number));
    }
    return round;
  }

  private String unknown(long number) {
    boolean mayBeForgotten =
        history.getRecentCount() == REMEMBERED_ROUNDS && number < history.getRecent(0).getRound();
    return "round " + number + (mayBeForgotten ? " is long over" : " was not started");
  }

  private Round.@Nullable Builder find(long number) {
    return history.getRecentBuilderList().stream()
        .filter(round -> round.getRound() == number)
        .findFirst()
        .orElse(null);
  }

  private static FedstreamException mustRise(long reached) {
    return notNow("round numbers only rise, and the task has reached " + reached);
  }

  static FedstreamException notNow(String message) {
    return new FedstreamException(Code.FAILED_PRECONDITION, message);
  }
}

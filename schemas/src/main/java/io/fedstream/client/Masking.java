package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.rounds.Holdups;
import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Transport;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.secure.Masker;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.secure.SecureRecord;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Metrics;
import io.fedstream.wire.TaskStates;
import java.nio.file.Path;
import java.security.PrivateKey;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Masks all that is sent over a connection with a policy. Whatever stands in the way, nothing goes
 * unmasked. Safe for many threads.
 */
final class Masking {
  private final SecurePolicy policy;
  private final Supplier<SiteLink> link;

  Masking(SecurePolicy policy, Supplier<SiteLink> link) {
    this.policy = policy;
    this.link = link;
  }

  /** So that a site which has forgotten the policy does not give its update away. */
  static void refuseIfSecure(TaskState state) {
    if (state.getOpen().hasSecure()) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "task "
              + Text.quote(state.getTask())
              + " is secure, so nothing is sent without its policy file");
    }
  }

  /** Whether the open round has all that a site needs: the holders' offers, and its base. */
  static boolean isReady(TaskState state) {
    return state.getOpen().getSecure().getMissingOffersCount() == 0 && ModelChoice.isSettled(state);
  }

  /** Waits for the update's round to be ready. */
  Compressor.Prepared mask(Update update) {
    check(update.round().task(), update.client(), update.key());
    if (update.isForCurrentRound()) {
      throw FedstreamException.invalid("a secure task is never asynchronous, so name the round");
    }
    RoundId round = update.round();
    Transport transport = link.get().transport();
    Predicate<TaskState> isDecided =
        state ->
            isOver(state, round)
                || (TaskStates.lastStarted(state) == round.number()
                    && (isReady(state) || !isOwn(state)));
    Deadline deadline = new Deadline(transport.connection().timeout());
    TaskState state =
        Optional.of(transport.state(round.task()))
            .filter(isDecided)
            .or(() -> transport.awaitState(round.task(), isDecided, deadline))
            .orElseThrow(
                () ->
                    deadline.missed(
                        "nothing is sent, since " + holdup(transport.state(round.task()), round)));
    if (isOver(state, round)) {
      throw new FedstreamException(Code.ABORTED, round + " is closed, so nothing is sent");
    }
    return mask(update, state);
  }

  /** {@code state} has the update's round open and ready. */
  Compressor.Prepared mask(Update update, TaskState state) {
    Optional<ModelChoice> base = ModelChoice.of(state);
    String sha256 = base.map(ModelChoice::sha256).orElse(Masker.NO_BASE);
    Masker masker = masker(state, update.client(), update.key());
    String named = update.moreHeaders().getOrDefault(Headers.BASE, sha256).strip();
    if (!named.equalsIgnoreCase(sha256)) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "nothing is sent, since "
              + update.subject()
              + " starts from "
              + Text.quote(named)
              + ", and the round's base is "
              + Text.printable(sha256));
    }
    double weight = Objects.requireNonNullElse(update.weight(), 1.0);
    Map<String, Double> metrics = finite(update);
    SecureRecord masked =
        update.isScore()
            ? masker.score(weight, metrics)
            : masker.update(
                tensorsOf(update),
                () -> link.get().model(state, base.orElseThrow()).tensors(),
                weight,
                metrics);
    return new Compressor.Prepared(
        update.asSecure(masked).withBase(sha256), receipt -> {}, masked.release());
  }

  /** Checks the offers, and notes the round on disk. */
  Masker masker(TaskState state, String client, @Nullable SigningKey key) {
    Path stateFolder =
        link.get()
            .transport()
            .connection()
            .journalFolder()
            .or(() -> StateFolder.in(System.getenv()))
            .orElseThrow(
                () ->
                    FedstreamException.invalid(
                        "a site with a policy keeps notes, so name a folder in"
                            + " FEDSTREAM_STATE_DIR"));
    return new Masker(
        policy,
        check(state.getTask(), client, key),
        state.getOpen(),
        ModelChoice.of(state).map(ModelChoice::sha256).orElse(Masker.NO_BASE),
        stateFolder);
  }

  /** All that needs no round. Returns the key. */
  PrivateKey check(String task, String client, @Nullable SigningKey key) {
    if (!task.equals(policy.task())) {
      throw FedstreamException.invalid(
          "the policy is for task "
              + Text.quote(policy.task())
              + ", so nothing is sent to "
              + Text.quote(task));
    }
    if (key == null) {
      throw FedstreamException.invalid("a site with a policy needs its key too");
    }
    String owner = policy.siteOf(key.key()).getClient();
    String sender = link.get().transport().clientId(client);
    if (!owner.equals(sender)) {
      throw FedstreamException.invalid(
          "in the policy this key is that of site "
              + Text.quote(owner)
              + ", and not of "
              + Text.quote(sender));
    }
    return key.key();
  }

  /** Whether the open round was started under this policy. */
  boolean isOwn(TaskState state) {
    return policy.governs(state.getOpen().getStart());
  }

  private static boolean isOver(TaskState state, RoundId round) {
    return TaskStates.lastEnded(state) >= round.number()
        || TaskStates.lastStarted(state) > round.number()
        || (TaskStates.lastStarted(state) == round.number()
            && state.getOpen().getSecure().getClosed());
  }

  private static String holdup(TaskState state, RoundId round) {
    List<String> missing = state.getOpen().getSecure().getMissingOffersList();
    if (TaskStates.lastStarted(state) < round.number()) {
      return round + " has not started";
    }
    return missing.isEmpty()
        ? "the base of " + round + " is not there yet"
        : round + " has " + Holdups.ofHolders("offer", missing);
  }

  private static Map<String, Tensor> tensorsOf(Update update) {
    Format format =
        Objects.requireNonNullElseGet(update.format(), () -> Formats.detect(update.content()));
    if (update.weight() == null
        && format.layout(update.content(), List.of()).report().isPresent()) {
      throw FedstreamException.invalid(
          "only the tensors of a Flower reply are masked, so give its weight");
    }
    return format.read(update.content());
  }

  /** A tally has no place for NaN, so such a score counts as absent. */
  private Map<String, Double> finite(Update update) {
    Map<String, Double> metrics = new HashMap<>();
    Metrics.parse(
            update.moreHeaders().getOrDefault(Headers.METRICS, "{}"),
            name ->
                link.get()
                    .notes()
                    .accept(
                        update.subject()
                            + " goes without "
                            + Text.quote(name)
                            + ", which is not finite"))
        .getFieldsMap()
        .forEach((name, value) -> metrics.put(name, value.getNumberValue()));
    return metrics;
  }
}

package io.fedstream.client;

import com.google.protobuf.Struct;
import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Studies;
import io.fedstream.client.rounds.Verdicts;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Draws;
import io.fedstream.wire.Receipts;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A site's part in one round, from {@link Client#rounds}. For one thread. Coming too late, or
 * twice, is only noted. Any other rejection is a {@link FedstreamException} that names its cause.
 */
@PublicApi
public final class Turn {
  /** INCOMPLETE is what an upload gets if the round closes while it is under way. */
  private static final Set<Cause> HARMLESS = Set.of(Cause.LATE, Cause.INCOMPLETE, Cause.DUPLICATE);

  private static final Set<Code> MODEL_IS_GONE =
      Set.of(Code.NOT_FOUND, Code.DATA_LOSS, Code.PERMISSION_DENIED);

  private final SiteLink link;
  private final Outages outages;
  private final TaskState state;
  private final Start start;
  private final RoundId round;
  private final String client;
  private final @Nullable SigningKey key;
  private final List<Compressor.Prepared> unjudged = new ArrayList<>();
  private final List<Receipt> earlier = new ArrayList<>();
  private boolean hasScored;
  private boolean hasStandIn;
  private @Nullable Model model;

  Turn(SiteLink link, TaskState state, String client, @Nullable SigningKey key) {
    this.link = link;
    this.outages = new Outages(link.notes());
    this.state = state;
    this.start = state.getOpen().getStart();
    this.round = new RoundId(state.getTask(), state.getOpen().getRound());
    this.client = client;
    this.key = key;
  }

  public long number() {
    return round.number();
  }

  /** What the Start passes on to sites. */
  public Struct config() {
    return start.getConfig();
  }

  /** False if the round takes only scores, or has drawn other sites. */
  public boolean trains() {
    return Draws.trains(start, client);
  }

  /**
   * What the round started from, fetched on the first call. Empty if the task has no model yet. If
   * the round has ended and its model is gone, the task's newest stands in.
   */
  public Optional<Model> model() {
    if (model == null) {
      model = outages.waitOut(this::fetch).orElse(null);
    }
    return Optional.ofNullable(model);
  }

  /**
   * Sends metrics for {@link #model}. Call it before {@link #send}, which may close the round. A
   * site that trains does not wait for the receipt, and learns of it in {@link #send}.
   *
   * @param weight such as the size of the site's validation set
   */
  public void score(Map<String, Double> metrics, double weight) {
    hasScored = true;
    deliver(
        metrics.isEmpty() || Studies.withholdsMetrics(start)
            ? Update.ofScore(round.task(), number(), client, Map.of())
            : Update.ofScore(round.task(), number(), client, metrics).withWeight(weight));
  }

  /** Sends the trained model as safetensors. */
  public Optional<Receipt> send(
      Map<String, Tensor> trained, double weight, Map<String, Double> metrics) {
    return deliver(
        update(Bytes.wrap(Formats.SAFETENSORS.toBytes(trained)), weight, metrics)
            .withFormat(Formats.SAFETENSORS));
  }

  /**
   * Sends a checkpoint of any size, such as {@code Bytes.of(path)}.
   *
   * @return empty if the job has not judged it in time, or sends only rejections
   */
  public Optional<Receipt> send(Bytes trained, double weight, Map<String, Double> metrics) {
    return deliver(update(trained, weight, metrics));
  }

  @Override
  public String toString() {
    return round.toString();
  }

  /** Whether an earlier process of this site has done what the round waits for. */
  boolean isAlreadyDone() {
    earlier.addAll(receipts());
    hasScored =
        earlier.stream().anyMatch(r -> r.getAccepted() && r.getScore() == takesOnlyScores());
    return hasScored;
  }

  /** A round that takes only scores would wait for a site that has nothing to say. */
  void end() {
    if (takesOnlyScores() && !hasScored) {
      score(Map.of(), 1);
    }
  }

  boolean isUnjudged() {
    return !unjudged.isEmpty();
  }

  /**
   * Judges the receipts that have come since. Those from before this turn have no bearing, and nor
   * has the one that says that the round closed without this site.
   */
  void checkUnjudged() {
    if (isUnjudged()) {
      List<Receipt> fresh =
          receipts().stream()
              .filter(r -> !earlier.contains(r) && r.getCause() != Cause.NO_UPDATE)
              .toList();
      for (Compressor.Prepared sent : List.copyOf(unjudged)) {
        Verdicts.mostTelling(
                fresh.stream().filter(r -> r.getScore() == sent.update().isScore()).toList())
            .ifPresent(
                receipt -> {
                  unjudged.remove(sent);
                  judge(sent, receipt);
                });
      }
    }
  }

  private List<Receipt> receipts() {
    return outages.waitOut(() -> link.transport().receipts(round, client));
  }

  private boolean takesOnlyScores() {
    return start.getResolved().getScoresOnly();
  }

  private Optional<Model> fetch() {
    try {
      return ModelChoice.of(state).map(choice -> link.model(state, choice));
    } catch (FedstreamException e) {
      if (!MODEL_IS_GONE.contains(e.code())) {
        throw e;
      }
      TaskState now = link.transport().state(round.task());
      ModelChoice newest =
          ModelChoice.of(now)
              .filter(choice -> TaskStates.lastEnded(now) >= number())
              .orElseThrow(() -> e);
      link.notes().accept(round + " has ended and its model is gone, so the newest stands in");
      hasStandIn = true;
      return Optional.of(link.model(now, newest));
    }
  }

  private Update update(Bytes trained, double weight, Map<String, Double> metrics) {
    Update update = Update.of(round.task(), number(), client, trained).withWeight(weight);
    return metrics.isEmpty() || Studies.withholdsMetrics(start)
        ? update
        : update.withMetrics(metrics);
  }

  private Optional<Receipt> deliver(Update plain) {
    // A ticket would name the round's base, and so hide that the site was given another model.
    if (hasStandIn && link.masking().isPresent()) {
      link.notes().accept(round + " has ended, so " + plain.subject() + " is not sent");
      return Optional.empty();
    }
    Update based = ModelChoice.of(state).map(base -> plain.withBase(base.sha256())).orElse(plain);
    Update update = key == null ? based : based.signedBy(key);
    boolean expectsReceipt = !start.getReceipts().strip().equalsIgnoreCase("rejections");
    boolean waits = expectsReceipt && !(update.isScore() && trains());
    Duration patience = waits ? link.transport().connection().timeout() : Duration.ZERO;
    Compressor.Prepared prepared = outages.waitOut(() -> link.prepare(update, state));
    Optional<Receipt> receipt =
        outages.waitOut(
            () -> link.delivery().exchangeQuickly(prepared.update(), patience, expectsReceipt));
    prepared.onSent().run();
    if (receipt.isPresent()) {
      earlier.add(receipt.get());
      checkUnjudged(); // The job judges a site's records in order.
      judge(prepared, receipt.get());
    } else {
      unjudged.add(prepared);
      if (waits) {
        link.notes().accept("Kafka has " + update.subject() + ", and the job has yet to judge it");
      }
    }
    return receipt;
  }

  private void judge(Compressor.Prepared sent, Receipt receipt) {
    sent.onReceipt().accept(receipt);
    if (receipt.getAccepted()) {
      if (!receipt.getMessage().isEmpty()) {
        link.notes().accept("in " + round + ", " + Text.printable(receipt.getMessage()));
      }
      return;
    }
    String why =
        sent.update().subject() + " was rejected in " + round + ", " + Receipts.rejection(receipt);
    if (!HARMLESS.contains(receipt.getCause())) {
      throw new FedstreamException(receipt.getCode(), why);
    }
    link.notes().accept(why);
  }
}

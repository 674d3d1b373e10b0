package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Transport;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.CompressedForm;
import io.fedstream.wire.Headers;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Compresses an update if its round asks for that. Whatever stands in the way, the update goes as
 * it is: it counts all the same, or else the job names its fault. Safe for many threads.
 */
final class Compressor {
  // For so long a round counts as plain, which spares a sender of many updates a look for each.
  private static final Duration UNLESS_OPEN = Duration.ofSeconds(1);
  private static final Duration IF_OPEN = Duration.ofHours(1);
  private static final Duration AFTER_FAILURE = Duration.ofMinutes(1);

  /** An update as it goes out, who must hear of its receipt, and what to do once Kafka has it. */
  record Prepared(Update update, Consumer<Receipt> onReceipt, Runnable onSent) {
    static Prepared plain(Update update) {
      return new Prepared(update, receipt -> {}, () -> {});
    }
  }

  private record PlainRound(RoundId round, Deadline until) {}

  private final Supplier<SiteLink> link;
  private final Consumer<String> notes;
  private final Map<String, PlainRound> plainByTask = new ConcurrentHashMap<>();
  private final Map<String, CarriedChanges> carried = new ConcurrentHashMap<>();
  private volatile Deadline nextLook = new Deadline(Duration.ZERO);

  Compressor(Supplier<SiteLink> link, Consumer<String> notes) {
    this.link = link;
    this.notes = notes;
  }

  Prepared prepare(Update update) {
    PlainRound plain = plainByTask.get(update.round().task());
    if (!nextLook.passed()
        || (plain != null && plain.round().equals(update.round()) && !plain.until().passed())) {
      return Prepared.plain(update);
    }
    TaskState state;
    try {
      state = link.get().transport().state(update.round().task());
    } catch (FedstreamException e) {
      if (link.get().transport().connection().gateway().isPresent()) {
        throw e; // The upload would wait as long, and fail alike.
      }
      nextLook = new Deadline(AFTER_FAILURE);
      return Prepared.plain(update);
    }
    Masking.refuseIfSecure(state);
    if (!state.getOpen().getStart().hasCompression()
        || (!update.isScore() && !asksForIt(state, update))) {
      boolean isOpen =
          !update.isForCurrentRound()
              && state.hasOpen()
              && state.getOpen().getRound() == update.round().number();
      plainByTask.put(
          update.round().task(),
          new PlainRound(update.round(), new Deadline(isOpen ? IF_OPEN : UNLESS_OPEN)));
    }
    return prepare(update, state);
  }

  Prepared prepare(Update update, TaskState state) {
    if (!asksForIt(state, update)) {
      return Prepared.plain(update);
    }
    try {
      return compress(update, state);
    } catch (FedstreamException e) {
      notes.accept(update.subject() + " goes uncompressed: " + e.getMessage());
      return Prepared.plain(update);
    }
  }

  private static boolean asksForIt(TaskState state, Update update) {
    return !update.isScore()
        && state.getOpen().getStart().hasCompression()
        && (update.isForCurrentRound() || update.round().number() == state.getOpen().getRound());
  }

  private Prepared compress(Update update, TaskState state) {
    Start start = PackedTensors.unpack(state.getOpen().getStart());
    Format format =
        Objects.requireNonNullElseGet(update.format(), () -> Formats.detect(update.content()));
    if (format.layout(update.content(), List.of()).report().isPresent()) {
      throw FedstreamException.invalid("a Flower reply holds more than tensors");
    }
    String named = update.moreHeaders().getOrDefault(Headers.BASE, "").strip();
    Optional<ModelChoice> base = start.getDeltas() ? Optional.empty() : ModelChoice.of(state);
    boolean isSettled = ModelChoice.isSettled(state);
    if (!start.getDeltas() && start.getBase().isBlank() && (base.isEmpty() || !isSettled)) {
      throw FedstreamException.invalid("the round starts from a result that is not there yet");
    }
    if (base.filter(choice -> !named.isEmpty() && !named.equalsIgnoreCase(choice.sha256()))
        .isPresent()) {
      throw FedstreamException.invalid("it was not trained from the round's base");
    }
    CompressedForm form = CompressedForm.of(start.getCompression());
    // An asynchronous site counts once for each version that it trains from.
    long round =
        update.isForCurrentRound()
            ? (named.matches("[0-9]{1,18}") ? Long.parseLong(named) + 1 : 0)
            : update.round().number();
    // After an abort the site trains the same change again, so that round's rest is void.
    long from =
        isSettled && !start.hasAsync()
            ? (state.hasNewestResult() ? state.getNewestResult().getRound() + 1 : 0)
            : round;
    CarriedChanges rests =
        form instanceof CompressedForm.TopK ? carriedBy(update.client(), state, start) : null;
    long size = update.content().size();
    ChangeEncoder encoder =
        rests == null
            ? new ChangeEncoder(form, null, Spool.suiting(size))
            : new ChangeEncoder(form, rests.before(from), CarriedChanges.spoolFor(size));
    Bytes content =
        encoder.encode(
            start.getTensorsList(),
            format.read(update.content()),
            base.map(choice -> link.get().model(state, choice).tensors()).orElse(null));
    Update compressed = update.withContent(content).withFormat(Formats.SAFETENSORS);
    return new Prepared(
        base.map(choice -> compressed.withBase(choice.sha256())).orElse(compressed),
        rests == null ? receipt -> {} : rests.keep(round, from, encoder.rest()),
        () -> {});
  }

  /** The name covers the cluster, so that no change goes to another consortium. */
  private CarriedChanges carriedBy(String client, TaskState state, Start start) {
    Transport transport = link.get().transport();
    List<TensorDeclaration> tensors =
        start.getTensorsList().stream().filter(TensorDeclaration::getCompressed).toList();
    Stream<String> site =
        Stream.of(
            transport.connection().gateway().isPresent()
                ? transport.connection().bootstrap()
                : transport.broker().topicId(Topic.UPDATES),
            state.getTask(),
            Long.toString(state.hasDeletedThroughRound() ? state.getDeletedThroughRound() : -1),
            transport.clientId(client));
    Stream<String> model = tensors.stream().map(tensor -> tensor.getName() + tensor.getShapeList());
    long size =
        Float.BYTES
            * tensors.stream()
                .mapToLong(tensor -> Shape.of(tensor.getShapeList()).elements())
                .sum();
    return carried.computeIfAbsent(
        Journal.nameOf(Stream.concat(site, model).toList()),
        name ->
            new CarriedChanges(transport.connection().journalFolder().orElse(null), name, size));
  }
}

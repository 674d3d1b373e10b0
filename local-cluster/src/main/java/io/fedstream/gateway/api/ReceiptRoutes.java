package io.fedstream.gateway.api;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import io.fedstream.Text;
import io.fedstream.client.broker.Records;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.client.rounds.ReceiptTable;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Verdicts;
import io.fedstream.gateway.access.Role;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.gateway.http.Waiters;
import io.fedstream.gateway.proto.Written;
import io.fedstream.gateway.upload.Envelope;
import io.fedstream.gateway.upload.Upload;
import io.fedstream.gateway.upload.UploadLog;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Headers;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** Tells a site what became of its updates. */
public final class ReceiptRoutes {
  static final Duration FOR_RECEIPT = Duration.ofSeconds(30);

  private record Subject(String task, String client) {}

  private final KafkaTransport kafka;
  private final ReceiptTable receipts;
  private final UploadLog uploads;
  private final ManifestRoutes manifests;

  public ReceiptRoutes(
      KafkaTransport kafka, UploadLog uploads, ManifestRoutes manifests, Waiters waiters) {
    this.kafka = kafka;
    this.receipts = kafka.receiptTable();
    this.uploads = uploads;
    this.manifests = manifests;
    receipts
        .view()
        .listen(
            record ->
                waiters.wake(
                    new Subject(Records.header(record, Headers.TASK), Records.key(record))));
  }

  public List<Route> routes() {
    return List.of(
        new Route("GET", "tasks/{task}/rounds/{round}/receipt", Route.SITE, this::own),
        new Route(
            "GET",
            "tasks/{task}/rounds/{round}/receipts/{client}",
            Set.of(Role.SITE, Role.COORDINATOR),
            call -> listed(call).now()));
  }

  /** The verdict on one update, or 202 if none comes in time. */
  CompletableFuture<Reply> verdict(Call call, Envelope update, Written written, Duration patience) {
    return await(call, update, written, patience)
        .thenApply(receipt -> receipt.map(ReceiptRoutes::reply).orElseGet(() -> unjudged(update)));
  }

  /** Covers every receipt that was written before the call, and does not wait. */
  Optional<Reply> verdictSoFar(Call call, Upload upload) {
    Envelope update = upload.update();
    List<Receipt> own =
        update
            .round()
            .map(
                round ->
                    call.occupying(
                        () -> receipts.of(new RoundId(update.task(), round), update.client())))
            .orElseGet(
                () -> {
                  receipts.view().catchUp();
                  return receipts.known(update.task(), update.client());
                });
    return upload
        .written()
        .flatMap(written -> update.receipt(written, own))
        .map(ReceiptRoutes::reply);
  }

  private CompletableFuture<Optional<Receipt>> await(
      Call call, Envelope update, Written written, Duration patience) {
    return call.await(
        new Subject(update.task(), update.client()),
        () -> update.receipt(written, receipts.known(update.task(), update.client())),
        patience);
  }

  private CompletableFuture<Reply> own(Call call) {
    RoundId round = call.round();
    // A PATCH returns before the job has judged the update, and this request follows at once.
    CompletableFuture<?> judged =
        uploads.of(call.task(), call.caller().client()).stream()
            .filter(
                upload ->
                    upload.isWhole()
                        && upload.update().round().orElse(round.number()) == round.number())
            .max(Comparator.comparing(Upload::changed))
            .<CompletableFuture<?>>map(
                upload ->
                    await(call, upload.update(), upload.written().orElseThrow(), timeLeft(upload)))
            .orElse(CompletableFuture.completedFuture(null));
    return judged.thenApply(
        unused ->
            reply(
                call.occupying(() -> verdictOf(round, call.caller().client()))
                    .orElseThrow(
                        () ->
                            Problem.notFound(
                                round
                                    + " has no receipt for client "
                                    + Text.quote(call.caller().client())))));
  }

  private Optional<Receipt> verdictOf(RoundId round, String client) {
    Verdicts verdicts = new Verdicts(kafka, round, client);
    Optional<Manifest> manifest = manifests.find(kafka.state(round.task()), round);
    if (manifest.isEmpty()) {
      return verdicts.open();
    }
    if (manifest.get().getCode() == Code.OK) {
      return verdicts.ended(manifest.get());
    }
    // Nothing counts in a round that aborted, but whoever sent nothing has no receipt.
    return verdicts
        .open()
        .flatMap(
            own ->
                own.getAccepted()
                    ? verdicts.ended(Redaction.of(manifest.get(), client))
                    : Optional.of(own));
  }

  private Reply listed(Call call) {
    String client = call.variable("client");
    if (!call.isCoordinator() && !client.equals(call.caller().client())) {
      throw Problem.forbidden("a site may ask only for its own receipts");
    }
    JsonArray list = new JsonArray();
    call.occupying(() -> receipts.of(call.round(), client))
        .forEach(receipt -> list.add(Reply.toJson(receipt)));
    return Reply.json(200, list);
  }

  private static Duration timeLeft(Upload upload) {
    Duration left = FOR_RECEIPT.minus(Duration.between(upload.changed(), Instant.now()));
    return left.isNegative() ? Duration.ZERO : Collections.min(List.of(left, FOR_RECEIPT));
  }

  private static Reply reply(Receipt receipt) {
    return receipt.getAccepted()
        ? Reply.json(receipt)
        : new Problem(422, receipt.getCode(), Text.printable(receipt.getMessage()))
            .withFieldsOf(receipt)
            .toReply();
  }

  private static Reply unjudged(Envelope update) {
    JsonObject json = new JsonObject();
    json.addProperty(
        "detail",
        "Kafka has the "
            + (update.isScore() ? "score" : "update")
            + ", but no receipt has come: the round has not started, it sends only"
            + " rejections, or the job is behind");
    return Reply.json(202, json);
  }
}

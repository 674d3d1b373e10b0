package io.fedstream.gateway.api;

import com.google.common.util.concurrent.Uninterruptibles;
import io.fedstream.gateway.access.Role;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.gateway.http.Router;
import io.fedstream.gateway.upload.Envelope;
import io.fedstream.gateway.upload.UpdateHeaders;
import io.fedstream.gateway.upload.UpdateWriter;
import io.fedstream.gateway.upload.Upload;
import io.fedstream.gateway.upload.UploadLog;
import io.fedstream.proto.Code;
import io.fedstream.secure.SecureMessages;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Metrics;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.WrittenJson;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;
import org.eclipse.jetty.http.DateGenerator;

/** Takes scores and updates: an update in one request, or in many by tus 1.0. */
public final class UpdateRoutes {
  private static final String TUS_VERSION = "1.0.0";
  private static final String OFFSET = "Upload-Offset";
  private static final String LENGTH = "Upload-Length";
  private static final String METADATA = "Upload-Metadata";
  private static final String PART_TYPE = "application/offset+octet-stream";

  /** An upload that has rested for longer no longer counts as open, but can be resumed. */
  private static final Duration OPEN_FOR = Duration.ofMinutes(10);

  /** For a request whose connection has just broken to save what it got. */
  private static final Duration FOR_LAST_STEP = Duration.ofSeconds(2);

  /** A holder's offers and answers travel as updates do. */
  private static final Set<Role> SENDERS = Set.of(Role.SITE, Role.HOLDER);

  private record Appending(Call call, CountDownLatch ended) {
    /** Has it save what it got, if its link has broken or gone silent. One that moves goes on. */
    void settle() {
      long before = call.bytesRead();
      if (!hasEnded() && call.bytesRead() == before) {
        cancel();
        var unused = hasEnded();
      }
    }

    synchronized void cancel() {
      if (ended.getCount() > 0) {
        call.disconnect();
      }
    }

    synchronized void end() {
      ended.countDown();
    }

    private boolean hasEnded() {
      return Uninterruptibles.awaitUninterruptibly(ended, FOR_LAST_STEP);
    }
  }

  private final UpdateWriter writer;
  private final UploadLog log;
  private final ReceiptRoutes receipts;
  private final TaskFeed feed;
  private final long maxBytes;
  private final int maxOpen;
  private final Map<String, Appending> appending = new ConcurrentHashMap<>();

  public UpdateRoutes(
      UpdateWriter writer, ReceiptRoutes receipts, TaskFeed feed, long maxBytes, int maxOpen) {
    this.writer = writer;
    this.log = writer.log();
    this.receipts = receipts;
    this.feed = feed;
    this.maxBytes = maxBytes;
    this.maxOpen = maxOpen;
  }

  public List<Route> routes() {
    return List.of(
        new Route("PUT", "tasks/{task}/rounds/{round}/update", SENDERS, this::put),
        new Route("PUT", "tasks/{task}/rounds/{round}/score", Route.SITE, this::score),
        new Route("OPTIONS", "uploads", Route.SITE, call -> options().now()),
        tus("POST", "uploads", this::create),
        tus("HEAD", "uploads/{id}", this::head),
        tus("PATCH", "uploads/{id}", this::patch),
        tus("DELETE", "uploads/{id}", this::delete),
        new Route("GET", "uploads/{id}/receipt", SENDERS, this::receipt));
  }

  private CompletableFuture<Reply> put(Call call) {
    Duration patience = call.patience(ReceiptRoutes.FOR_RECEIPT);
    Map<String, String> given = new HashMap<>(call.query());
    given.put(Headers.ROUND, call.variable("round"));
    requireRole(call, given);
    UpdateWriter.Sent sent = writer.write(call, maxBytes, length -> envelope(call, given, length));
    return receipts.verdict(call, sent.update(), sent.written(), patience);
  }

  private CompletableFuture<Reply> score(Call call) {
    Duration patience = call.patience(ReceiptRoutes.FOR_RECEIPT);
    Map<String, String> given = new HashMap<>(call.query());
    given.put(Headers.ROUND, Long.toString(call.round().number()));
    byte[] body =
        call.occupying(
            () ->
                call.body("the score", Metrics.MAX_HEADER_BYTES)
                    .read(Metrics.MAX_HEADER_BYTES + 1));
    String metrics = WrittenJson.text(body).replaceFirst("^\\uFEFF", "").strip();
    if (!metrics.isEmpty() && given.put(Headers.METRICS, metrics) != null) {
      throw Problem.malformed("the metrics go either in the query or in the body, and not in both");
    }
    UpdateWriter.Sent sent =
        writer.writeEmpty(
            call,
            new Envelope(call.caller().client(), UpdateHeaders.ofScore(call.task(), given), 0));
    return receipts.verdict(call, sent.update(), sent.written(), patience);
  }

  private static Route tus(String method, String path, Function<Call, Reply> answer) {
    return new Route(
        method,
        path,
        SENDERS,
        call -> {
          if (!call.header("Tus-Resumable").orElse(TUS_VERSION).equals(TUS_VERSION)) {
            throw new Problem(
                    412, Code.FAILED_PRECONDITION, "the gateway speaks only tus " + TUS_VERSION)
                .withHeader("Tus-Version", TUS_VERSION);
          }
          return answer.apply(call).now();
        });
  }

  private Reply options() {
    return Reply.empty(204)
        .with("Tus-Version", TUS_VERSION)
        .with("Tus-Extension", "creation,creation-with-upload,expiration,termination")
        .with("Tus-Max-Size", maxBytes);
  }

  private Reply create(Call call) {
    String metadata = call.header(METADATA).orElse("");
    Map<String, String> given = UpdateHeaders.parseMetadata(metadata);
    requireRole(call, given);
    if (!given.containsKey(Headers.TASK) || !given.containsKey(Headers.ROUND)) {
      throw Problem.malformed(METADATA + " needs a task and a round");
    }
    Router.requireOwnTask(call.caller(), given.get(Headers.TASK));
    long length = size(call, LENGTH);
    if (length > maxBytes) {
      throw Problem.tooLarge("the update has " + length + " bytes, and the limit is " + maxBytes);
    }
    Envelope update = envelope(call, given, length);
    String id = UploadLog.idOf(update);
    List<Upload> own = log.of(call.task(), call.caller().client());
    Upload upload =
        own.stream()
            .filter(known -> known.id().equals(id))
            .findFirst()
            .orElseGet(
                () -> {
                  if (own.stream().filter(this::isOpen).count() >= maxOpen) {
                    throw Problem.overQuota(
                        "the client has "
                            + maxOpen
                            + " unfinished uploads, which is the limit: finish or delete one");
                  }
                  return log.create(update, id, metadata);
                });
    // No PATCH follows an empty update.
    boolean hasBytes = upload.offset() == 0 && (length == 0 || hasPartType(call));
    return progress(201, upload, hasBytes ? append(call, upload) : upload.offset())
        .with("Location", prefix(call) + "/v1/uploads/" + id);
  }

  private Reply head(Call call) {
    Optional.ofNullable(appending.get(ownId(call))).ifPresent(Appending::settle);
    Upload upload = find(call);
    Reply reply = progress(200, upload, upload.offset()).with(LENGTH, upload.update().length());
    return upload.metadata().isEmpty() ? reply : reply.with(METADATA, upload.metadata());
  }

  private Reply patch(Call call) {
    Upload upload = find(call);
    if (!hasPartType(call)) {
      throw new Problem(415, Code.INVALID_ARGUMENT, "a PATCH needs the Content-Type " + PART_TYPE);
    }
    long offset = size(call, OFFSET);
    if (offset != upload.offset()) {
      throw Problem.conflict(
              "the upload goes on at byte " + upload.offset() + ", and not at " + offset)
          .withHeader(OFFSET, Long.toString(upload.offset()));
    }
    return progress(204, upload, append(call, upload));
  }

  private Reply delete(Call call) {
    log.delete(find(call));
    return Reply.empty(204);
  }

  private CompletableFuture<Reply> receipt(Call call) {
    Duration patience = call.patience(ReceiptRoutes.FOR_RECEIPT);
    Upload upload = find(call);
    return receipts
        .verdictSoFar(call, upload)
        .map(Reply::now)
        .orElseGet(
            () -> {
              if (!upload.isWhole()) {
                throw Problem.conflict(
                    "the upload has "
                        + upload.offset()
                        + " of its "
                        + upload.update().length()
                        + " bytes");
              }
              return receipts.verdict(
                  call, upload.update(), upload.written().orElseThrow(), patience);
            });
  }

  /** An earlier request for the upload can only be one whose client has given it up. */
  private long append(Call call, Upload upload) {
    if (upload.isWhole()) {
      call.body("the rest of the upload", 0).requireEnd();
      return upload.offset();
    }
    Appending own = new Appending(call, new CountDownLatch(1));
    Optional.ofNullable(appending.put(upload.id(), own)).ifPresent(Appending::cancel);
    try {
      return writer.append(call, upload, () -> !own.equals(appending.get(upload.id())));
    } finally {
      appending.remove(upload.id(), own);
      own.end();
    }
  }

  private boolean isOpen(Upload upload) {
    long lastEnded = TaskStates.lastEnded(feed.known(upload.update().task()).state());
    return !upload.isWhole()
        && upload.update().round().map(round -> round > lastEnded).orElse(true)
        && upload.changed().plus(OPEN_FOR).isAfter(Instant.now());
  }

  private Upload find(Call call) {
    String id = ownId(call);
    Upload found =
        log.of(call.task(), call.caller().client()).stream()
            .filter(upload -> upload.id().equals(id))
            .findFirst()
            .orElseThrow(
                () ->
                    Problem.notFound(
                        "there is no such upload, or it has expired: begin a new one"));
    requireRole(call, found.update().headers());
    return found;
  }

  private static String ownId(Call call) {
    String id = call.variable("id");
    if (UploadLog.isOfAnother(id, call.task(), call.caller().client())) {
      throw Problem.forbidden("the upload is not this client's");
    }
    return id;
  }

  private static void requireRole(Call call, Map<String, String> given) {
    boolean isHolders = SecureMessages.isHolders(given.getOrDefault(Headers.SECURE, "").strip());
    if (isHolders != (call.caller().role() == Role.HOLDER)) {
      throw Problem.forbidden(
          isHolders
              ? "only a holder's token may send an offer or an answer"
              : "a holder's token may send only offers and answers");
    }
  }

  private static Envelope envelope(Call call, Map<String, String> given, long length) {
    return new Envelope(
        call.caller().client(), UpdateHeaders.of(call.task(), given, length), length);
  }

  private static Reply progress(int status, Upload upload, long offset) {
    return Reply.empty(status)
        .with(OFFSET, offset)
        .with("Upload-Expires", DateGenerator.formatDate(upload.expires()));
  }

  /** The path under which a proxy serves the gateway. */
  private static String prefix(Call call) {
    return call.header("X-Forwarded-Prefix")
        .filter(path -> path.length() <= 200 && path.matches("(/[\\w.~-]+)+"))
        .orElse("");
  }

  private static boolean hasPartType(Call call) {
    return call.header("Content-Type").orElse("").toLowerCase(Locale.ROOT).startsWith(PART_TYPE);
  }

  private static long size(Call call, String header) {
    long size =
        Call.wholeNumber(
            header,
            call.header(header)
                .orElseThrow(() -> Problem.malformed("the request needs the header " + header)));
    if (size < 0) {
      throw Problem.malformed(header + " must not be negative");
    }
    return size;
  }
}

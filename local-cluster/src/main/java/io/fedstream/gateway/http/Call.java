package io.fedstream.gateway.http;

import io.fedstream.Text;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.gateway.access.Invitation;
import io.fedstream.gateway.access.Role;
import io.fedstream.wire.WrittenDuration;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.util.Fields;
import org.eclipse.jetty.util.UrlEncoded;

/** A request whose token and route have been checked. */
public final class Call {
  private static final Duration LONGEST_WAIT = Duration.ofMinutes(5);

  /** Something that a request holds until this is closed. */
  public interface Permit extends AutoCloseable {
    @Override
    void close();
  }

  private final Request request;
  private final Invitation caller;
  private final Map<String, String> variables;
  private final Map<String, String> query;
  private final Router router;

  Call(Request request, Invitation caller, Map<String, String> variables, Router router) {
    this.request = request;
    this.caller = caller;
    this.variables = variables;
    this.query = parseQuery(Objects.requireNonNullElse(request.getHttpURI().getQuery(), ""));
    this.router = router;
  }

  /** Names are in lower case. */
  public static Map<String, String> parseQuery(String encoded) {
    Fields fields = new Fields();
    try {
      UrlEncoded.decodeUtf8To(encoded, 0, encoded.length(), fields);
    } catch (IllegalArgumentException e) {
      throw Problem.malformed("the query must be percent-encoded UTF-8");
    }
    Map<String, String> query = new HashMap<>();
    for (Fields.Field field : fields) {
      if (field.hasMultipleValues()
          || query.put(field.getName().toLowerCase(Locale.ROOT), field.getValue()) != null) {
        throw Problem.malformed("the query has " + Text.quote(field.getName()) + " twice");
      }
    }
    return query;
  }

  /** {@code what} names the number in the error. */
  public static long wholeNumber(String what, String text) {
    try {
      return Long.parseLong(text.strip());
    } catch (NumberFormatException e) {
      throw Problem.malformed(what + " must be a whole number, unlike " + Text.quote(text));
    }
  }

  public Invitation caller() {
    return caller;
  }

  public boolean isCoordinator() {
    return caller.role() == Role.COORDINATOR;
  }

  /** That of the path, which is the token's own unless the operator calls. */
  public String task() {
    return variables.getOrDefault("task", caller.task());
  }

  /** For a task that the request names elsewhere than in its path. */
  public void requireTask(String named) {
    if (!named.equals(task())) {
      throw Problem.forbidden(
          "the request is for task " + Text.quote(task()) + ", and not for " + Text.quote(named));
    }
  }

  public RoundId round() {
    return new RoundId(task(), wholeNumber("the round", variable("round")));
  }

  public String variable(String name) {
    return Objects.requireNonNull(variables.get(name), name);
  }

  public Map<String, String> query() {
    return query;
  }

  public Optional<Long> number(String parameter) {
    return Optional.ofNullable(query.get(parameter)).map(text -> wholeNumber(parameter, text));
  }

  /** The {@code wait} parameter. */
  public Duration patience(Duration byDefault) {
    String text = query.get("wait");
    Duration asked =
        text == null
            ? byDefault
            : WrittenDuration.parse(text)
                .orElseThrow(
                    () ->
                        Problem.malformed(
                            "wait must be a number of seconds, unlike " + Text.quote(text)));
    return Collections.min(List.of(asked, LONGEST_WAIT));
  }

  public Optional<String> header(String name) {
    return Optional.ofNullable(request.getHeaders().get(name));
  }

  public boolean isHead() {
    return request.getMethod().equals("HEAD");
  }

  /** Negative if the request does not say. */
  public long length() {
    return request.getLength();
  }

  /** Throws a {@link Problem}, and never an IOException. {@code what} names the body in errors. */
  public RequestBody body(String what, long maxBytes) {
    return new RequestBody(
        this,
        Content.Source.asInputStream(request),
        router.quotaOf(caller).bytes(),
        what,
        maxBytes);
  }

  public long bytesRead() {
    return Request.getContentBytesRead(request);
  }

  /** What follows runs on a thread of the server, and not on the one that completes the work. */
  public <T> CompletableFuture<T> after(CompletableFuture<T> work) {
    return work.isDone()
        ? work
        : work.whenCompleteAsync((value, failure) -> {}, request.getComponents().getExecutor());
  }

  /**
   * Closes the connection, which ends a read that is under way. Only before the answer, since
   * another request may then have it. To fail the request instead would read its body on this
   * thread too.
   */
  public void disconnect() {
    request.getConnectionMetaData().getConnection().getEndPoint().close();
  }

  /** For work that holds a thread for long, so that one token cannot take them all. */
  public Permit occupy() {
    var open = router.quotaOf(caller).open();
    if (!open.tryAcquire()) {
      throw Problem.overQuota(
          "the token has as many uploads and other long requests under way as it may");
    }
    return open::release;
  }

  public <T> T occupying(Supplier<T> work) {
    try (Permit unused = occupy()) {
      return work.get();
    }
  }

  /** Throws if the token has been revoked or has expired since the request began. */
  public void requireValid() {
    router.requireValid(caller);
  }

  /** Looks again whenever the subject is woken. Empty if the time runs out. */
  public <T> CompletableFuture<Optional<T>> await(
      Object subject, Supplier<Optional<T>> look, Duration patience) {
    Supplier<Optional<T>> checked =
        () -> {
          requireValid();
          return look.get();
        };
    return router
        .waiters()
        .await(subject, checked, patience)
        .thenApply(
            found -> {
              requireValid();
              return found;
            });
  }
}

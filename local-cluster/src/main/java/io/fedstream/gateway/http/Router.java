package io.fedstream.gateway.http;

import io.fedstream.Text;
import io.fedstream.gateway.access.Invitation;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Quotas;
import io.fedstream.proto.Code;
import io.fedstream.wire.Ids;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.Callback;

/** Checks each request's token, task and role, and hands it to its route. */
public final class Router extends Handler.Abstract {
  static final String NO_TOKEN = "the request needs the header Authorization: Bearer TOKEN";

  private static final Pattern BEARER = Pattern.compile("(?i)Bearer +(\\S+)");

  /** Many clients read no answer until they have sent all, and a closed socket would hide it. */
  private static final long MAX_SKIPPED_BYTES = 64 << 20;

  private final Function<String, Optional<Reply>> pages;
  private final List<Route> routes;
  private final Invitations invitations;
  private final Quotas quotas;
  private final Waiters waiters;

  /** {@code pages} need no token, and are found by their whole path. */
  public Router(
      Function<String, Optional<Reply>> pages,
      List<Route> routes,
      Invitations invitations,
      Quotas quotas,
      Waiters waiters) {
    this.pages = pages;
    this.routes = routes;
    this.invitations = invitations;
    this.quotas = quotas;
    this.waiters = waiters;
  }

  /**
   * For requests that Jetty refuses itself. Its own words may quote a header, so they are left out.
   */
  public static boolean handleError(Request request, Response response, Callback callback) {
    int status = response.getStatus();
    String detail =
        switch (status) {
          case 414, 431 -> "the request's path, query and headers are over the limit of 64 KiB";
          default ->
              status < 500 ? "the request is not well-formed HTTP" : "the gateway could not answer";
        };
    new Problem(status, status < 500 ? Code.INVALID_ARGUMENT : Code.INTERNAL, detail)
        .toReply()
        .send(response, callback);
    return true;
  }

  @Override
  public boolean handle(Request request, Response response, Callback callback) {
    // A connection is stalled only while we wait for it, and then the read or write fails.
    request.addIdleTimeoutListener(idle -> false);
    if (request.getHttpURI().getPath().startsWith("/v1/uploads")) {
      response.getHeaders().put("Tus-Resumable", "1.0.0");
    }
    var unused =
        CompletableFuture.completedFuture(request)
            .thenCompose(this::answer)
            .exceptionally(failure -> Problem.of(failure).toReply())
            .thenAccept(reply -> reply.send(response, skippingBody(request, reply, callback)))
            .exceptionally(
                failure -> {
                  callback.failed(failure);
                  return null;
                });
    return true;
  }

  Quotas.Quota quotaOf(Invitation caller) {
    return quotas.of(caller);
  }

  Waiters waiters() {
    return waiters;
  }

  void requireValid(Invitation caller) {
    Invitation latest = invitations.latest(caller);
    if (!latest.isValid(Instant.now())) {
      throw Problem.unauthenticated(
          latest.revoked() ? "the token was revoked" : "the token expired at " + latest.expires());
    }
  }

  private CompletableFuture<Reply> answer(Request request) {
    String path = request.getHttpURI().getPath();
    Optional<Reply> page =
        Set.of("GET", "HEAD").contains(request.getMethod()) ? pages.apply(path) : Optional.empty();
    if (page.isPresent()) {
      return page.get().now();
    }
    if (DownloadForm.isPosted(request)) {
      return DownloadForm.read(request)
          .thenCompose(form -> route(request, "GET", form.token()).thenApply(form::attach));
    }
    // tus has this header for networks that let no PATCH through.
    String override = request.getHeaders().get("X-HTTP-Method-Override");
    boolean isOverridden = override != null && request.getMethod().equals("POST");
    return route(
        request,
        isOverridden ? override.toUpperCase(Locale.ROOT) : request.getMethod(),
        bearerToken(request));
  }

  private CompletableFuture<Reply> route(Request request, String method, String token) {
    Invitation caller = authenticate(token);
    var allowed = quotas.of(caller).requests().tryConsumeAndReturnRemaining(1);
    if (!allowed.isConsumed()) {
      throw Problem.overQuota("the token makes requests faster than it may")
          .retryAfter(Duration.ofNanos(allowed.getNanosToWaitForRefill()));
    }
    List<String> segments = Route.segments(request.getHttpURI().getPath());
    Route route = find(method, segments);
    Map<String, String> variables = route.match(segments).orElseThrow();
    String task = variables.get("task");
    if (task != null) {
      requireOwnTask(caller, task);
    }
    if (!route.roles().contains(caller.role())) {
      throw Problem.forbidden(
          "the token is a "
              + caller.role()
              + "'s, and this needs a "
              + route.roles().stream()
                  .sorted()
                  .map(role -> role + "'s")
                  .collect(Collectors.joining(" or ")));
    }
    return route.answer(new Call(request, caller, variables, this));
  }

  public static void requireOwnTask(Invitation caller, String task) {
    if (caller.isOperator()) {
      Ids.check("the task name", task);
    } else if (!task.equals(caller.task())) {
      throw Problem.forbidden(
          "the token is for task "
              + Text.quote(caller.task())
              + ", and not for "
              + Text.quote(task));
    }
  }

  private static String bearerToken(Request request) {
    Matcher bearer =
        BEARER.matcher(String.valueOf(request.getHeaders().get(HttpHeader.AUTHORIZATION)));
    if (!bearer.matches()) {
      throw Problem.unauthenticated(NO_TOKEN);
    }
    return bearer.group(1);
  }

  private Invitation authenticate(String token) {
    Invitation caller =
        invitations
            .find(token)
            .orElseThrow(
                () ->
                    Problem.unauthenticated("the token is not one that was made for this gateway"));
    requireValid(caller);
    return caller;
  }

  private Route find(String method, List<String> segments) {
    Map<String, Route> byMethod = new TreeMap<>();
    routes.stream()
        .filter(route -> route.match(segments).isPresent())
        .forEach(route -> byMethod.put(route.method(), route));
    if (byMethod.isEmpty()) {
      throw Problem.notFound("the API has no such path: /openapi.yaml lists them");
    }
    Optional.ofNullable(byMethod.get("GET")).ifPresent(get -> byMethod.putIfAbsent("HEAD", get));
    Route route = byMethod.get(method);
    if (route == null) {
      String methods = String.join(", ", byMethod.keySet());
      throw new Problem(405, Code.UNIMPLEMENTED, "this path takes only " + methods)
          .withHeader("Allow", methods);
    }
    return route;
  }

  private static Callback skippingBody(Request request, Reply reply, Callback done) {
    long unread = request.getLength() - Request.getContentBytesRead(request);
    boolean skips =
        unread > 0
            && unread <= MAX_SKIPPED_BYTES
            && reply.status() != 408
            && !request.getHeaders().contains(HttpHeader.EXPECT);
    return skips
        ? Callback.from(
            () -> Content.Source.consumeAll(request, Callback.from(done::succeeded)), done::failed)
        : done;
  }
}

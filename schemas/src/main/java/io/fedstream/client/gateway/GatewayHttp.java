package io.fedstream.client.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.protobuf.Message;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.Version;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.Deadline;
import io.fedstream.proto.Code;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Encoding;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.math.BigDecimal;
import java.net.URLEncoder;
import java.security.cert.CertificateException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLPeerUnverifiedException;
import okhttp3.Call;
import okhttp3.HttpUrl;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.Response;
import org.apache.commons.io.function.IOFunction;
import org.apache.commons.io.function.IOSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Makes requests of a gateway, rides out outages, and puts failures into words. Safe for many
 * threads.
 */
public final class GatewayHttp implements AutoCloseable {
  /** Below the idle limit of most proxies. */
  private static final Duration LONGEST_POLL = Duration.ofSeconds(25);

  private static final Duration LONGEST_WAIT = Duration.ofMinutes(5);

  /** A wrong address fails soon. A gateway that has answered once may be restarting. */
  private static final Duration REACH = Duration.ofSeconds(8);

  /** What a gateway may take to find that Kafka is away. */
  private static final Duration SLACK = Duration.ofSeconds(45);

  private static final Duration LONGEST_QUEUE = Duration.ofHours(1);
  private static final Duration PAUSE = Duration.ofMillis(500);
  private static final Set<Integer> PASSING = Set.of(408, 429, 502, 503, 504);

  /** The answer to a HEAD has no problem to read. */
  private static final Map<Integer, Code> CODES =
      Map.of(401, Code.UNAUTHENTICATED, 403, Code.PERMISSION_DENIED, 404, Code.NOT_FOUND);

  private static final int MAX_PROBLEM_BYTES = 1 << 20;
  private static final int MAX_JSON_BYTES = 1 << 30;

  /** What the token stands for. */
  public record Invitation(String task, String client, String role) {}

  /** An answer that is no success. {@link #problem} is empty if it is not the gateway's own. */
  static final class Refusal extends FedstreamException {
    private static final long serialVersionUID = 1L;

    final int status;
    final String problem;
    final Duration retryAfter;

    Refusal(Code code, String message, int status, String problem, Duration retryAfter) {
      super(code, message);
      this.status = status;
      this.problem = problem;
      this.retryAfter = retryAfter;
    }

    boolean mayPass() {
      return PASSING.contains(status) && code() != Code.DEADLINE_EXCEEDED;
    }
  }

  private final GatewayLogin login;
  private final Duration timeout;
  private final OkHttpClient client;
  private volatile boolean hasAnswered;
  private volatile @Nullable Invitation invitation;

  public GatewayHttp(Connection connection) {
    this.login = connection.gateway().orElseThrow();
    this.timeout = connection.timeout();
    Duration stall = Collections.min(List.of(timeout, Duration.ofDays(1))).plus(SLACK);
    OkHttpClient.Builder builder =
        new OkHttpClient.Builder()
            .protocols(List.of(Protocol.HTTP_1_1)) // HTTP/2's windows slow a large upload.
            .followRedirects(false)
            .socketFactory(new UndelayedSockets())
            .connectTimeout(REACH)
            .readTimeout(stall)
            .writeTimeout(stall);
    login
        .trust()
        .ifPresent(
            trust -> builder.sslSocketFactory(trust.sslSocketFactory(), trust.trustManager()));
    ProxyChoice.apply(builder, login.url(), System.getenv());
    this.client = builder.build();
  }

  public Invitation invitation() {
    Invitation known = invitation;
    if (known == null) {
      JsonObject answer = get(url("token")).getAsJsonObject();
      known =
          new Invitation(
              answer.get("task").getAsString(),
              answer.get("client").getAsString(),
              answer.get("role").getAsString());
      invitation = known;
    }
    return known;
  }

  /** Whether the gateway has put the request off, as it does at a token's limit. */
  public static boolean wasPutOff(FedstreamException failure) {
    return failure instanceof Refusal refusal && refusal.mayPass();
  }

  @Override
  public void close() {
    client.connectionPool().evictAll();
  }

  HttpUrl.Builder url(Object... names) {
    HttpUrl.Builder url = login.url().newBuilder();
    for (Object name : names) {
      String encoded = URLEncoder.encode(name.toString(), UTF_8).replace("+", "%20");
      url.addEncodedPathSegment(encoded.matches("\\.\\.?") ? encoded + ";" : encoded);
    }
    return url;
  }

  /** Has the gateway wait, but never for longer than a proxy would. */
  static HttpUrl.Builder waiting(HttpUrl.Builder url, Deadline deadline) {
    return waiting(url, Collections.min(List.of(deadline.remaining(), LONGEST_POLL)));
  }

  /** For a request that writes, and so is not repeated just to wait on. */
  HttpUrl.Builder waitingOnce(HttpUrl.Builder url, Duration patience) {
    return waiting(url, Collections.min(List.of(patience, timeout, LONGEST_WAIT)));
  }

  private static HttpUrl.Builder waiting(HttpUrl.Builder url, Duration time) {
    return url.setQueryParameter("wait", BigDecimal.valueOf(time.toMillis(), 3).toPlainString());
  }

  JsonElement get(HttpUrl.Builder url) {
    return send(new Request.Builder().url(url.build()), GatewayHttp::json);
  }

  /** For a request that is safe to repeat. */
  <T> T send(Request.Builder request, IOFunction<Response, T> read) {
    return retrying(() -> once(request, read), () -> 0);
  }

  /**
   * Repeats after failures that may pass, until {@code progress} has stood still for the timeout.
   */
  <T> T retrying(IOSupplier<T> attempt, LongSupplier progress) {
    Deadline patience = null;
    Deadline queue = new Deadline(LONGEST_QUEUE);
    for (long reached = progress.getAsLong(); ; reached = Math.max(reached, progress.getAsLong())) {
      FedstreamException failure;
      Duration pause = PAUSE;
      try {
        return attempt.get();
      } catch (Refusal e) {
        if (!e.mayPass()) {
          throw e;
        }
        // The gateway is well, and others are sending.
        if (e.status == 503 && e.code() == Code.RESOURCE_EXHAUSTED && !queue.passed()) {
          patience = null;
        }
        failure = e;
        pause = Collections.max(List.of(PAUSE, e.retryAfter));
      } catch (IOException e) {
        failure = explainIfPassing(e);
      }
      if (patience == null || progress.getAsLong() > reached) {
        patience = new Deadline(hasAnswered ? timeout : Collections.min(List.of(timeout, REACH)));
      }
      if (patience.remaining().compareTo(pause) < 0) {
        throw failure;
      }
      // Spread out, so that sites do not return all at once.
      LockSupport.parkNanos(
          (long) (pause.toNanos() * ThreadLocalRandom.current().nextDouble(1, 1.5)));
    }
  }

  /** Throws a {@link Refusal} unless the status is below 300. */
  <T> T once(Request.Builder request, IOFunction<Response, T> read) throws IOException {
    Call call =
        client.newCall(
            request
                .header("Authorization", "Bearer " + login.token())
                .header("User-Agent", "fedstream/" + Version.CURRENT)
                .build());
    try (Response response = execute(call)) {
      if (!response.isSuccessful()) {
        throw refusal(response);
      }
      hasAnswered = true;
      return read.apply(response);
    } catch (JsonParseException e) {
      throw new FedstreamException(
          Code.UNKNOWN, address() + " does not answer as a fedstream gateway", e);
    }
  }

  static JsonElement json(Response response) throws IOException {
    if (response.body().source().request(MAX_JSON_BYTES)) {
      throw new FedstreamException(
          Code.RESOURCE_EXHAUSTED,
          "the gateway's answer is over the limit of " + MAX_JSON_BYTES + " bytes");
    }
    return JsonParser.parseString(response.body().string());
  }

  /** Reads the answer to an update or a score. Empty if the job has not judged it. */
  static Optional<Receipt> receipt(Supplier<JsonElement> request) {
    try {
      return Optional.of(request.get().getAsJsonObject())
          .filter(answer -> answer.has("accepted"))
          .map(answer -> decode(answer, Receipt.newBuilder()).build());
    } catch (Refusal e) {
      if (e.status != 422) {
        throw e;
      }
      return Optional.of(decode(e.problem, Receipt.newBuilder()).build());
    }
  }

  static <B extends Message.Builder> B decode(Object json, B builder) {
    return Encoding.JSON.decode(json.toString().getBytes(UTF_8), builder);
  }

  /** On a thread of its own, since an interrupt does not end a socket's wait. */
  private static Response execute(Call call) throws IOException {
    FutureTask<Response> answer = new FutureTask<>(call::execute);
    Thread thread = new Thread(answer, "fedstream-request");
    thread.setDaemon(true);
    thread.start();
    try {
      return answer.get();
    } catch (InterruptedException e) {
      call.cancel();
      Thread.currentThread().interrupt();
      throw new InterruptedIOException();
    } catch (ExecutionException e) {
      if (e.getCause() instanceof IOException cause) {
        throw cause;
      }
      throw e.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(e);
    }
  }

  private Refusal refusal(Response response) throws IOException {
    String wait = String.valueOf(response.header("Retry-After"));
    Duration retryAfter = Duration.ofSeconds(wait.matches("[0-9]{1,9}") ? Long.parseLong(wait) : 0);
    int status = response.code();
    boolean isProblem =
        String.valueOf(response.header("Content-Type")).startsWith("application/problem+json");
    hasAnswered |= isProblem || PASSING.contains(status);
    String problem = isProblem ? response.peekBody(MAX_PROBLEM_BYTES).string() : "";
    if (JsonParser.parseString(problem) instanceof JsonObject fields
        && fields.has("code")
        && fields.has("detail")) {
      Code code =
          Stream.of(Code.values())
              .filter(c -> c.name().equals(fields.get("code").getAsString()))
              .findFirst()
              .orElse(Code.UNKNOWN);
      return new Refusal(
          code, Text.printable(fields.get("detail").getAsString()), status, problem, retryAfter);
    }
    String hint =
        status == 413 ? ": a proxy in front of the gateway limits the size of requests" : "";
    return new Refusal(
        PASSING.contains(status) ? Code.UNAVAILABLE : CODES.getOrDefault(status, Code.UNKNOWN),
        address() + " answers with HTTP status " + status + hint,
        status,
        "",
        retryAfter);
  }

  /** Throws if waiting would not cure it. */
  private FedstreamException explainIfPassing(IOException failure) {
    if (Thread.currentThread().isInterrupted()) {
      throw new FedstreamException(Code.CANCELLED, "the wait was interrupted", failure);
    }
    String cause =
        Text.printable(String.valueOf(failure.getMessage()).lines().findFirst().orElse(""));
    if (failure instanceof SSLPeerUnverifiedException) {
      throw new FedstreamException(
          Code.UNAUTHENTICATED,
          "the certificate of " + address() + " is for another name",
          failure);
    }
    if (failure instanceof SSLException && failure.getCause() instanceof CertificateException) {
      throw new FedstreamException(
          Code.UNAUTHENTICATED,
          "the certificate of "
              + address()
              + " has expired, or no trusted authority signed it: for a private one, give its CA"
              + " file",
          failure);
    }
    return new FedstreamException(
        Code.UNAVAILABLE, "no gateway answers at " + address() + ": " + cause, failure);
  }

  private String address() {
    return Text.quote(login.url().toString().replaceFirst("/v1$", ""));
  }
}

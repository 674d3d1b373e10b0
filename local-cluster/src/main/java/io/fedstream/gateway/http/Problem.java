package io.fedstream.gateway.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Throwables;
import com.google.gson.JsonObject;
import com.google.protobuf.Message;
import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Spool;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.common.KafkaException;
import org.eclipse.jetty.http.HttpStatus;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An answer that is no success, by RFC 9457. */
public final class Problem extends RuntimeException {
  private static final long serialVersionUID = 1L;
  private static final Logger LOG = LoggerFactory.getLogger(Problem.class);
  private static final Duration SOON = Duration.ofSeconds(2);

  private final int status;
  private final transient JsonObject body = new JsonObject();
  private final transient Map<String, String> headers = new HashMap<>();

  public Problem(int status, Code code, String detail) {
    super(detail, null, false, false);
    this.status = status;
    body.addProperty("type", "about:blank");
    body.addProperty("title", HttpStatus.getMessage(status));
    body.addProperty("status", status);
    body.addProperty("detail", detail);
    body.addProperty("code", code.name());
  }

  public static Problem malformed(String detail) {
    return new Problem(400, Code.INVALID_ARGUMENT, detail);
  }

  static Problem unauthenticated(String detail) {
    return new Problem(401, Code.UNAUTHENTICATED, detail).withHeader("WWW-Authenticate", "Bearer");
  }

  public static Problem forbidden(String detail) {
    return new Problem(403, Code.PERMISSION_DENIED, detail);
  }

  public static Problem notFound(String detail) {
    return new Problem(404, Code.NOT_FOUND, detail);
  }

  public static Problem conflict(String detail) {
    return new Problem(409, Code.FAILED_PRECONDITION, detail);
  }

  public static Problem tooLarge(String detail) {
    return new Problem(413, Code.RESOURCE_EXHAUSTED, detail);
  }

  public static Problem overQuota(String detail) {
    return new Problem(429, Code.RESOURCE_EXHAUSTED, detail).retryAfter(SOON);
  }

  public static Problem unavailable(String detail) {
    return new Problem(503, Code.UNAVAILABLE, detail).retryAfter(SOON);
  }

  /** Unlike an outage, this ends when others are done. */
  public static Problem full(String detail) {
    return new Problem(503, Code.RESOURCE_EXHAUSTED, detail).retryAfter(SOON);
  }

  /** What Kafka or the disk said may name hosts, logins and paths, so only the log gets it. */
  static Problem of(Throwable failure) {
    List<Throwable> chain = Throwables.getCausalChain(failure);
    Optional<Problem> thrown = first(chain, Problem.class);
    if (thrown.isPresent()) {
      return thrown.get();
    }
    FedstreamException known = first(chain, FedstreamException.class).orElse(null);
    if (known == null) {
      LOG.error("A request failed", failure);
      return new Problem(500, Code.INTERNAL, "the gateway failed, and its log has the details");
    }
    if (known instanceof Spool.Failure) {
      LOG.warn("{}", known.getMessage());
      return unavailable("the gateway cannot write to its disk");
    }
    if (first(chain, KafkaException.class).isPresent() || known.code() == Code.DEADLINE_EXCEEDED) {
      LOG.warn("{}", known.getMessage());
      return unavailable("the gateway cannot reach Kafka, so try again");
    }
    return new Problem(
        known.code() == Code.DATA_LOSS ? 410 : statusOf(known.code()),
        known.code(),
        known.getMessage());
  }

  /** For a refusal, which it is no use to repeat as it is. */
  public static int statusOf(Code code) {
    return switch (code) {
      case INVALID_ARGUMENT, OUT_OF_RANGE -> 400;
      case NOT_FOUND -> 404;
      case ALREADY_EXISTS, FAILED_PRECONDITION, ABORTED -> 409;
      default -> 422;
    };
  }

  public Problem retryAfter(Duration wait) {
    return withHeader("Retry-After", Long.toString(Math.max(1, wait.plusMillis(999).toSeconds())));
  }

  public Problem withHeader(String name, String value) {
    headers.put(name, value);
    return this;
  }

  /** Adds the message's fields, of which {@code type} replaces the problem's. */
  public Problem withFieldsOf(Message message) {
    Reply.toJson(message).asMap().forEach(body::add);
    body.addProperty("status", status);
    return this;
  }

  public Reply toReply() {
    return Reply.of(status, "application/problem+json", body.toString().getBytes(UTF_8))
        .with(headers);
  }

  private static <T> Optional<T> first(List<Throwable> chain, Class<T> type) {
    return chain.stream().filter(type::isInstance).map(type::cast).findFirst();
  }

  public int status() {
    return status;
  }
}

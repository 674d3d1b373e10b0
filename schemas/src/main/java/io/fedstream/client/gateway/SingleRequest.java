package io.fedstream.client.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.Progress;
import io.fedstream.proto.Receipt;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import okhttp3.HttpUrl;
import okhttp3.Request;

/** Sends a score or a small update, and gets its receipt, in one request. */
public final class SingleRequest {
  /** Percent-encoded, they still fit the 8 KB that proxies allow a request's first line. */
  private static final int MAX_METRICS_BYTES = 2_000;

  private SingleRequest() {}

  public static boolean suits(Bytes content, Map<String, String> headers) {
    return content.size() <= Chunk.BYTES
        && headers.getOrDefault(Headers.METRICS, "").getBytes(UTF_8).length <= MAX_METRICS_BYTES;
  }

  /** Empty if no receipt comes in time. */
  public static Optional<Receipt> send(
      GatewayHttp http, Map<String, String> headers, Bytes content, Duration patience) {
    Map<String, String> query = new HashMap<>(headers);
    boolean isScore = query.remove(Headers.TYPE) != null;
    HttpUrl.Builder url =
        http.url(
            "tasks",
            Objects.requireNonNull(query.remove(Headers.TASK)),
            "rounds",
            Objects.requireNonNull(query.remove(Headers.ROUND)),
            isScore ? "score" : "update");
    Bytes body =
        isScore
            ? Bytes.wrap(Objects.toString(query.remove(Headers.METRICS), "").getBytes(UTF_8))
            : content;
    query.forEach(url::addQueryParameter);
    String type = isScore ? Encoding.JSON.contentType() : "application/octet-stream";
    Request.Builder put =
        new Request.Builder()
            .url(http.waitingOnce(url, patience).build())
            .put(new BytesBody(type, body, 0, body.size(), Progress.NONE));
    return GatewayHttp.receipt(() -> http.send(put, GatewayHttp::json));
  }
}

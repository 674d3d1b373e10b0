package io.fedstream.gateway.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.protobuf.Message;
import io.fedstream.wire.Encoding;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.Callback;

/** An answer that has not been sent yet. */
public record Reply(int status, Map<String, String> headers, Body body) {
  /** Writes the last of the response, and then completes the callback. */
  public interface Body {
    void write(Response response, Callback done);
  }

  public static Reply empty(int status) {
    return new Reply(status, Map.of(), (response, done) -> response.write(true, null, done));
  }

  public static Reply of(int status, String contentType, byte[] bytes) {
    return new Reply(
        status,
        Map.of("Content-Type", contentType),
        (response, done) -> response.write(true, ByteBuffer.wrap(bytes), done));
  }

  public static Reply json(int status, JsonElement json) {
    return of(status, Encoding.JSON.contentType(), json.toString().getBytes(UTF_8));
  }

  public static Reply json(byte[] json) {
    return of(200, Encoding.JSON.contentType(), json);
  }

  public static Reply json(Message message) {
    return json(Encoding.JSON.encode(message));
  }

  public static JsonObject toJson(Message message) {
    return JsonParser.parseString(new String(Encoding.JSON.encode(message), UTF_8))
        .getAsJsonObject();
  }

  public Reply with(String name, Object value) {
    return with(Map.of(name, value.toString()));
  }

  public Reply with(Map<String, String> more) {
    Map<String, String> all = new HashMap<>(headers);
    all.putAll(more);
    return new Reply(status, all, body);
  }

  /** For a route that has its answer at once. */
  public CompletableFuture<Reply> now() {
    return CompletableFuture.completedFuture(this);
  }

  void send(Response response, Callback done) {
    response.setStatus(status);
    response
        .getHeaders()
        .put(HttpHeader.CACHE_CONTROL, "no-store")
        .put("X-Content-Type-Options", "nosniff");
    headers.forEach(response.getHeaders()::put);
    body.write(response, done);
  }
}

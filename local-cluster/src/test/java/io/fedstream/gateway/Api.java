package io.fedstream.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.atlassian.oai.validator.OpenApiInteractionValidator;
import com.atlassian.oai.validator.model.Request.Method;
import com.atlassian.oai.validator.model.SimpleResponse;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.tensor.Bytes;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.io.function.Uncheck;

/** Requests with one token, by Java's own HTTP client. Every answer is held to the OpenAPI file. */
record Api(URI url, String token) {
  static final Path SPECIFICATION = Path.of("src/main/resources/io/fedstream/gateway/openapi.yaml");
  static final String[] PART = {
    "Content-Type", "application/offset+octet-stream", "Tus-Resumable", "1.0.0"
  };

  private static final HttpClient HTTP =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private static final OpenApiInteractionValidator VALIDATOR =
      OpenApiInteractionValidator.createForInlineApiSpecification(
              Uncheck.get(() -> Files.readString(SPECIFICATION)))
          .build();

  record Answer(HttpResponse<byte[]> response) {
    int status() {
      return response.statusCode();
    }

    String text() {
      return new String(response.body(), UTF_8);
    }

    JsonObject json() {
      return JsonParser.parseString(text()).getAsJsonObject();
    }

    String field(String name) {
      return json().get(name).getAsString();
    }

    String header(String name) {
      return response.headers().firstValue(name).orElse("");
    }

    long offset() {
      return Long.parseLong(header("Upload-Offset"));
    }

    Answer is(int status) {
      assertThat(status())
          .as("%s: %s", response.request(), response.body().length < 2_000 ? text() : "")
          .isEqualTo(status);
      return this;
    }
  }

  static String encode(String name) {
    return URLEncoder.encode(name, UTF_8).replace("+", "%20").replace(".", "%2E");
  }

  static String metadata(Object... pairs) {
    return IntStream.range(0, pairs.length / 2)
        .mapToObj(
            i ->
                pairs[2 * i]
                    + " "
                    + Base64.getEncoder()
                        .encodeToString(pairs[2 * i + 1].toString().getBytes(UTF_8)))
        .collect(Collectors.joining(","));
  }

  Api at(URI other) {
    return new Api(other, token);
  }

  Answer get(String path, String... headers) {
    return send("GET", path, BodyPublishers.noBody(), headers);
  }

  Answer put(String path, byte[] body) {
    return send("PUT", path, BodyPublishers.ofByteArray(body));
  }

  /** Single quotes stand for double ones. */
  Answer post(String path, String json) {
    return send("POST", path, BodyPublishers.ofString(json.replace('\'', '"')));
  }

  Answer command(String task, String json) {
    return send("POST", "tasks/" + encode(task) + "/commands", BodyPublishers.ofString(json));
  }

  Answer create(long length, Object... metadata) {
    return send(
        "POST",
        "uploads",
        BodyPublishers.noBody(),
        "Upload-Length",
        Long.toString(length),
        "Upload-Metadata",
        metadata(metadata),
        "Tus-Resumable",
        "1.0.0");
  }

  /** Returns the upload's path. */
  String begin(long length, Object... metadata) {
    return create(length, metadata).is(201).header("Location").replaceFirst("^/v1/", "");
  }

  Answer head(String upload) {
    return send("HEAD", upload, BodyPublishers.noBody());
  }

  Answer patch(String upload, long offset, BodyPublisher body) {
    return send(
        "PATCH",
        upload,
        body,
        PART[0],
        PART[1],
        PART[2],
        PART[3],
        "Upload-Offset",
        Long.toString(offset));
  }

  Answer patch(String upload, byte[] file, long from, long to) {
    return patch(upload, from, BodyPublishers.ofByteArray(file, (int) from, (int) (to - from)));
  }

  Answer send(String method, String path, BodyPublisher body, String... headers) {
    return sendLater(method, path, body, headers).join();
  }

  CompletableFuture<Answer> sendLater(
      String method, String path, BodyPublisher body, String... headers) {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(url + "/v1/" + path)).method(method, body);
    if (!token.isEmpty()) {
      request.header("Authorization", "Bearer " + token);
    }
    if (headers.length > 0) {
      request.headers(headers);
    }
    return HTTP.sendAsync(request.build(), BodyHandlers.ofByteArray())
        .thenApply(Answer::new)
        .thenApply(Api::validated);
  }

  /** A request that has sent its head and some of its body, and leaves the rest to the caller. */
  Socket open(String method, String path, long length, Bytes first, String... headers)
      throws IOException {
    Socket socket = new Socket(url.getHost(), url.getPort());
    StringBuilder head =
        new StringBuilder(
            method
                + " /v1/"
                + path
                + " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer "
                + token
                + "\r\nContent-Length: "
                + length
                + "\r\n");
    for (int i = 0; i < headers.length; i += 2) {
      head.append(headers[i]).append(": ").append(headers[i + 1]).append("\r\n");
    }
    socket.getOutputStream().write((head + "\r\n").getBytes(UTF_8));
    first.writeTo(socket.getOutputStream());
    return socket;
  }

  static String statusLine(Socket socket) throws IOException {
    return new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)).readLine();
  }

  private static Answer validated(Answer answer) {
    HttpRequest request = answer.response().request();
    SimpleResponse.Builder response = SimpleResponse.Builder.status(answer.status());
    answer.response().headers().map().forEach(response::withHeader);
    if (answer.response().body().length > 0) {
      response.withBody(answer.response().body());
    }
    // The validator would take an encoded name for a path of its own.
    String path = request.uri().getRawPath().replaceAll("[^/]*[%;][^/]*", "name");
    synchronized (VALIDATOR) {
      assertThat(
              VALIDATOR
                  .validateResponse(path, Method.valueOf(request.method()), response.build())
                  .getMessages())
          .as("%s gave %s", request, answer.status())
          .isEmpty();
    }
    return answer;
  }
}

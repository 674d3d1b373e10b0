package io.fedstream.client.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.Progress;
import io.fedstream.client.broker.Deadline;
import io.fedstream.proto.Receipt;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Chunk;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Base64;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import okhttp3.HttpUrl;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;

/** One update on its way through a gateway, by tus 1.0. For one thread. */
public final class TusUpload {
  /** Whole chunks, so that the gateway has no part of one to keep. */
  private static final long REQUEST_BYTES = 64L * Chunk.BYTES;

  private static final String OFFSET = "Upload-Offset";

  private final GatewayHttp http;
  private final String id;
  private final Bytes content;
  private final long skippedBytes;
  private long offset;
  private boolean isOffsetSure = true;
  private boolean wasPutOff;
  private long requestBytes = REQUEST_BYTES;

  private TusUpload(GatewayHttp http, String id, Bytes content, long offset) {
    this.http = http;
    this.id = id;
    this.content = content;
    this.skippedBytes = offset;
    this.offset = offset;
  }

  /** With an {@code upload} header, it finds the upload that the same call began before. */
  public static TusUpload begin(GatewayHttp http, Map<String, String> headers, Bytes content) {
    String metadata =
        headers.entrySet().stream()
            .map(
                h ->
                    h.getKey()
                        + " "
                        + Base64.getEncoder().encodeToString(h.getValue().getBytes(UTF_8)))
            .collect(Collectors.joining(","));
    return http.send(
        request(http.url("uploads"))
            .header("Upload-Length", Long.toString(content.size()))
            .header("Upload-Metadata", metadata)
            .post(RequestBody.EMPTY),
        created ->
            new TusUpload(
                http,
                String.valueOf(created.header("Location")).replaceFirst(".*/", ""),
                content,
                offsetOf(created)));
  }

  /** What Kafka had when this process began. */
  public long skippedBytes() {
    return skippedBytes;
  }

  public boolean isWhole() {
    return offset == content.size();
  }

  /** Returns once Kafka has all of it. */
  public TusUpload finish(Progress progress) {
    return http.retrying(() -> sendRest(progress), () -> offset);
  }

  public void forget() {
    http.send(request(http.url("uploads", id)).delete(), Response::code);
  }

  /** Empty if none comes in time, or if the upload is not whole and has none. */
  public Optional<Receipt> receipt(Duration patience) {
    Deadline deadline = new Deadline(patience);
    do {
      try {
        Optional<Receipt> receipt =
            GatewayHttp.receipt(
                () -> http.get(GatewayHttp.waiting(http.url("uploads", id, "receipt"), deadline)));
        if (receipt.isPresent()) {
          return receipt;
        }
      } catch (GatewayHttp.Refusal e) {
        if (e.status != 409) {
          throw e;
        }
        return Optional.empty();
      }
    } while (!deadline.passed());
    return Optional.empty();
  }

  private TusUpload sendRest(Progress progress) throws IOException {
    while (!isWhole()) {
      boolean wasSure = isOffsetSure;
      isOffsetSure = false;
      offset =
          wasSure
              ? patch(progress)
              : http.once(request(http.url("uploads", id)).head(), TusUpload::offsetOf);
      isOffsetSure = true;
    }
    progress.report(offset, offset);
    return this;
  }

  private long patch(Progress progress) throws IOException {
    long end = Math.min(content.size(), offset - offset % Chunk.BYTES + requestBytes);
    // The bar must not end before Kafka has it all.
    var body =
        new BytesBody(
            "application/offset+octet-stream",
            content,
            offset,
            end,
            (done, total) -> progress.report(Math.min(done, total - 1), total));
    try {
      Request.Builder patch =
          request(http.url("uploads", id)).header(OFFSET, Long.toString(offset)).patch(body);
      // Or else each refusal would cost a whole request's bytes.
      return http.once(
          wasPutOff ? patch.header("Expect", "100-continue") : patch, TusUpload::offsetOf);
    } catch (GatewayHttp.Refusal e) {
      wasPutOff |= e.mayPass() && !e.problem.isEmpty();
      // A proxy's limit. One chunk fits nginx's default.
      boolean mayFit = e.status == 413 && e.problem.isEmpty() && requestBytes > Chunk.BYTES;
      if (mayFit) {
        requestBytes /= 8;
      }
      if (mayFit || e.status == 409) {
        throw new IOException(e.getMessage(), e);
      }
      throw e;
    }
  }

  private static Request.Builder request(HttpUrl.Builder url) {
    return new Request.Builder().url(url.build()).header("Tus-Resumable", "1.0.0");
  }

  private static long offsetOf(Response response) throws IOException {
    String offset = String.valueOf(response.header(OFFSET));
    if (!offset.matches("[0-9]{1,18}")) {
      throw new ProtocolException("the answer has no " + OFFSET);
    }
    return Long.parseLong(offset);
  }
}

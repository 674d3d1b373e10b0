package io.fedstream.client.gateway;

import com.google.gson.JsonParseException;
import com.google.gson.stream.MalformedJsonException;
import io.fedstream.FedstreamException;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.rounds.HistoryJson;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.io.InputStream;
import java.util.function.Consumer;
import okhttp3.HttpUrl;
import okhttp3.Request;
import okhttp3.Response;
import org.apache.commons.io.input.ProxyInputStream;

/** Reads a history as it comes. After a broken connection it goes on from the next round. */
final class HistoryDownload {
  private static final long MAX_ENTRY_BYTES = 256 << 20;

  private final GatewayHttp http;
  private final String task;
  private final Detail detail;
  private final Consumer<HistoryEntry> action;
  private long from;
  private long entryBytes;

  HistoryDownload(GatewayHttp http, String task, Detail detail, Consumer<HistoryEntry> action) {
    this.http = http;
    this.task = task;
    this.detail = detail;
    this.action = action;
  }

  void run() {
    http.retrying(() -> http.once(new Request.Builder().url(url()), this::read), () -> from);
  }

  private HttpUrl url() {
    return http.url("tasks", task, "history")
        .addQueryParameter("from", Long.toString(from))
        .addQueryParameter("sites", Boolean.toString(detail == Detail.SITES))
        .build();
  }

  private long read(Response response) throws IOException {
    entryBytes = 0;
    try {
      HistoryJson.read(
          limited(response.body().byteStream()),
          entry -> {
            action.accept(entry);
            from = entry.round() + 1;
            entryBytes = 0;
          });
    } catch (MalformedJsonException e) {
      throw new JsonParseException(e);
    }
    return from;
  }

  private InputStream limited(InputStream body) {
    return new ProxyInputStream(body) {
      @Override
      protected void afterRead(int bytes) {
        entryBytes += bytes;
        if (entryBytes > MAX_ENTRY_BYTES) {
          throw new FedstreamException(
              Code.RESOURCE_EXHAUSTED,
              "a round of the gateway's answer is over the limit of " + MAX_ENTRY_BYTES + " bytes");
        }
      }
    };
  }
}

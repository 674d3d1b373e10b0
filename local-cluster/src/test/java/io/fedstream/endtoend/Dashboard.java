package io.fedstream.endtoend;

import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.List;

/** Reads the JSON from which Flink's dashboard builds its pages. */
record Dashboard(URI address) {
  /** How often {@link SpareFlink} fetches metrics. */
  static final Duration REFRESH = Duration.ofMillis(100);

  private static final HttpClient HTTP = HttpClient.newHttpClient();

  String page(String path) {
    try {
      HttpRequest request = HttpRequest.newBuilder(address.resolve(path)).build();
      return HTTP.send(request, BodyHandlers.ofString()).body();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  /** The paths of the page's children, such as a job's vertices. */
  List<String> children(String path, String kind) {
    return json(path).getAsJsonObject().getAsJsonArray(kind).asList().stream()
        .map(child -> child.getAsJsonObject().get("id").getAsString())
        .map(id -> (path.endsWith(kind) ? path : path + "/" + kind) + "/" + id)
        .toList();
  }

  /** Summed over the job's subtasks. -1 until Flink has fetched it. */
  long gauge(Object job, String name) {
    return children("/jobs/" + job, "vertices").stream()
        .map(vertex -> json(vertex + "/subtasks/metrics?agg=sum&get=" + name))
        .flatMap(metrics -> metrics.getAsJsonArray().asList().stream())
        .mapToLong(metric -> (long) metric.getAsJsonObject().get("sum").getAsDouble())
        .findFirst()
        .orElse(-1);
  }

  private JsonElement json(String path) {
    return JsonParser.parseString(page(path));
  }
}

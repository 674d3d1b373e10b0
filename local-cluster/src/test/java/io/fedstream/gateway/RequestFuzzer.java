package io.fedstream.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Route;
import io.fedstream.gateway.upload.UpdateHeaders;
import io.fedstream.wire.Chunk;
import java.net.URLEncoder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Gives the input to every reader of a request's head. */
public final class RequestFuzzer {
  private RequestFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, UTF_8);
    List<Runnable> readers =
        List.of(
            () -> Route.segments(text),
            () -> checkFits(Call.parseQuery(text)),
            () -> checkFits(UpdateHeaders.parseMetadata(text)));
    for (Runnable reader : readers) {
      try {
        reader.run();
      } catch (FedstreamException | Problem expected) {
        // These reach the site as one sentence.
      }
    }
    if (!text.isEmpty()) {
      assertThat(Route.segments("/a/" + URLEncoder.encode(text, UTF_8).replace("+", "%20") + "/b"))
          .containsExactly("a", text, "b");
    }
  }

  /** Whatever a site says, the task is the token's, and a chunk with its headers fits a record. */
  private static void checkFits(Map<String, String> given) {
    Map<String, String> withRound = new HashMap<>(given);
    withRound.putIfAbsent("round", "1");
    Map<String, String> headers = UpdateHeaders.of("own", withRound, 2L * Chunk.BYTES);
    assertThat(headers)
        .containsEntry("task", "own")
        .containsKey("upload")
        .doesNotContainKey("chunk");
    assertThat(headers.toString().getBytes(UTF_8).length).isLessThan(1_000_000 - Chunk.BYTES);
  }
}

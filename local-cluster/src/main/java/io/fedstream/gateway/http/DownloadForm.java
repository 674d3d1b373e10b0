package io.fedstream.gateway.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.util.Promise;

/**
 * A GET that a browser posts as a form, with the token in its body (RFC 6750, section 2.2). A link
 * can carry no header, and a script would have to hold the whole file. So the browser writes the
 * answer straight to disk, and no address holds a token.
 */
final class DownloadForm {
  private static final int MAX_BYTES = 4 << 10;

  private final Map<String, String> fields;

  private DownloadForm(String body) {
    fields = Call.parseQuery(body);
  }

  static boolean isPosted(Request request) {
    return request.getMethod().equals("POST")
        && !request.getHeaders().contains(HttpHeader.AUTHORIZATION)
        && request
            .getHeaders()
            .contains(HttpHeader.CONTENT_TYPE, "application/x-www-form-urlencoded")
        && request.getLength() > 0
        && request.getLength() <= MAX_BYTES;
  }

  /** Holds no thread while it waits, since nobody has logged in yet. */
  static CompletableFuture<DownloadForm> read(Request request) {
    return Promise.Completable.<String>with(body -> Content.Source.asString(request, UTF_8, body))
        .exceptionally(
            broken -> {
              throw Problem.malformed("the form did not come whole");
            })
        .thenApplyAsync(DownloadForm::new, request.getComponents().getExecutor());
  }

  String token() {
    String token = fields.get("access_token");
    if (token == null) {
      throw Problem.unauthenticated(Router.NO_TOKEN);
    }
    return token;
  }

  Reply attach(Reply reply) {
    String name = URLEncoder.encode(fields.getOrDefault("filename", "download"), UTF_8);
    return reply
        .with(
            "Content-Disposition",
            "attachment; filename*=UTF-8''" + name.replace("+", "%20").replace("*", "%2A"))
        .with("Cache-Control", "no-store");
  }
}

package io.fedstream.gateway.api;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.common.io.Resources;
import io.fedstream.gateway.http.Reply;
import java.io.StringReader;
import java.net.URL;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.function.Uncheck;

/** Serves the page's files, which need no token. They name each other by relative paths. */
public final class PageFiles {
  private static final String FOLDER = "/io/fedstream/gateway/page/";
  private static final Pattern FILE = Pattern.compile("/page/([a-z-]+\\.(?:js|css|svg))");
  private static final Map<String, String> TYPES =
      Map.of(
          "html", "text/html; charset=utf-8",
          "js", "text/javascript; charset=utf-8",
          "css", "text/css; charset=utf-8",
          "svg", "image/svg+xml");

  /** Nothing from elsewhere, nothing inline, and no string that becomes markup. */
  private static final String POLICY =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
          + " form-action 'self'; frame-src 'self'; base-uri 'none'; frame-ancestors 'none';"
          + " require-trusted-types-for 'script'; trusted-types 'none'";

  private PageFiles() {}

  /** Empty for a path that is none of the page's. */
  public static Optional<Reply> find(String path) {
    if (path.equals("/")) {
      return read(FOLDER + "index.html");
    }
    Matcher file = FILE.matcher(path);
    if (!file.matches()) {
      return Optional.empty();
    }
    return read(
        switch (file.group(1)) {
          case "uplot.js" -> inChartLibrary("uPlot.esm.js");
          case "uplot.css" -> inChartLibrary("uPlot.min.css");
          default -> FOLDER + file.group(1);
        });
  }

  private static Optional<Reply> read(String resource) {
    String type = requireNonNull(TYPES.get(resource.substring(resource.lastIndexOf('.') + 1)));
    return Optional.ofNullable(PageFiles.class.getResource(resource))
        .map(url -> Uncheck.get(() -> Resources.toByteArray(url)))
        .map(
            bytes ->
                Reply.of(200, type, bytes)
                    .with("Content-Security-Policy", POLICY)
                    .with("Referrer-Policy", "no-referrer"));
  }

  /** A WebJar's paths hold its version, which only the pom should name. */
  private static String inChartLibrary(String file) {
    URL url =
        Resources.getResource(
            PageFiles.class, "/META-INF/maven/org.webjars.npm/uplot/pom.properties");
    Properties webJar = new Properties();
    Uncheck.run(() -> webJar.load(new StringReader(Resources.toString(url, UTF_8))));
    return "/META-INF/resources/webjars/uplot/" + webJar.getProperty("version") + "/dist/" + file;
  }
}

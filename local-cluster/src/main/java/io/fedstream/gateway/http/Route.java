package io.fedstream.gateway.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import io.fedstream.gateway.access.Role;
import java.net.URLDecoder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** One kind of request, and who may make it. */
public final class Route {
  public static final Set<Role> ANYONE = Set.of(Role.values());
  public static final Set<Role> SITE = Set.of(Role.SITE);
  public static final Set<Role> COORDINATOR = Set.of(Role.COORDINATOR);

  private final String method;
  private final String path;
  private final List<String> parts;
  private final Set<Role> roles;
  private final Function<Call, CompletableFuture<Reply>> answer;

  /** {@code path} lies under {@code /v1}, as in {@code tasks/{task}/model}. */
  public Route(
      String method,
      String path,
      Set<Role> roles,
      Function<Call, CompletableFuture<Reply>> answer) {
    this.method = method;
    this.path = path;
    this.parts = Splitter.on('/').splitToList("v1/" + path);
    this.roles = roles;
    this.answer = answer;
  }

  public String method() {
    return method;
  }

  public String path() {
    return path;
  }

  Set<Role> roles() {
    return roles;
  }

  CompletableFuture<Reply> answer(Call call) {
    return answer.apply(call);
  }

  /** Splits a path before it decodes it, so that a name may hold any character. */
  public static List<String> segments(String encodedPath) {
    try {
      return Splitter.on('/')
          .omitEmptyStrings()
          .splitToStream(encodedPath)
          .map(
              segment ->
                  segment.matches("\\.\\.?;")
                      ? segment.replace(";", "")
                      : URLDecoder.decode(segment.replace("+", "%2B"), UTF_8))
          .toList();
    } catch (IllegalArgumentException e) {
      throw Problem.malformed("the path has a % that no two hex digits follow");
    }
  }

  /** The path's variables by name, if it fits. */
  Optional<Map<String, String>> match(List<String> segments) {
    if (parts.size() != segments.size()) {
      return Optional.empty();
    }
    Map<String, String> variables = new HashMap<>();
    for (int i = 0; i < parts.size(); i++) {
      String part = parts.get(i);
      if (part.startsWith("{")) {
        variables.put(part.substring(1, part.length() - 1), segments.get(i));
      } else if (!part.equals(segments.get(i))) {
        return Optional.empty();
      }
    }
    return Optional.of(variables);
  }
}

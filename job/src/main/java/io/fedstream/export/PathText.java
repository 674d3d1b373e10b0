package io.fedstream.export;

import com.google.common.io.Files;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Paths as text, in the style of POSIX. */
public final class PathText {
  private static final Pattern PREFIX = Pattern.compile("[A-Za-z][A-Za-z0-9+.-]*://|//(?!/)|");

  private PathText() {}

  /** Drops repeated slashes and dots, and resolves {@code ..} by text. Any scheme is kept whole. */
  public static String normalise(String path) {
    Matcher start = PREFIX.matcher(path);
    String prefix = start.lookingAt() ? start.group() : "";
    String rest = path.substring(prefix.length());
    if (prefix.isEmpty() || rest.startsWith("/")) {
      return prefix + Files.simplifyPath(rest);
    }
    return prefix + Files.simplifyPath("/" + rest).substring(1);
  }
}

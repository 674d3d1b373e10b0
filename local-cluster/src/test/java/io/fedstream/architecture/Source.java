package io.fedstream.architecture;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A file of the product, and the classes that it imports or names in full. */
record Source(String module, String name, String text, List<String> named) {
  /** Each can import those before it. */
  static final List<String> MODULES = List.of("schemas", "job", "local-cluster");

  private static final Pattern COMMENT = Pattern.compile("(?m)^ *(/\\*|\\*|//).*");
  private static final Pattern CLASS =
      Pattern.compile("(?<![\\w.\"])(io|org|kafka)(\\.[a-z]\\w*)+\\.([A-Z]\\w*|\\*)");

  static Source of(String module, String name, String text) {
    String code = COMMENT.matcher(text).replaceAll("");
    return new Source(
        module, name, text, CLASS.matcher(code).results().map(MatchResult::group).toList());
  }

  static List<Source> readAll() throws IOException {
    List<Source> sources = new ArrayList<>();
    for (String module : MODULES) {
      Path main = Path.of("..", module, "src/main");
      try (Stream<Path> files = Files.walk(main)) {
        for (Path file : files.filter(path -> path.toString().endsWith(".java")).toList()) {
          String name = file.subpath(main.getNameCount() + 1, file.getNameCount()).toString();
          sources.add(
              of(
                  module,
                  name.replaceAll("\\.java$", "").replaceAll("[/\\\\]", "."),
                  Files.readString(file)));
        }
      }
    }
    return sources;
  }

  String packageName() {
    return name.substring(0, name.lastIndexOf('.'));
  }

  boolean canImport(Source other) {
    return MODULES.indexOf(other.module) <= MODULES.indexOf(module);
  }
}

package io.fedstream.client.rounds;

import java.util.List;
import java.util.stream.Stream;

/** Lists names in a sentence. */
public final class Names {
  private static final int MAX_LISTED = 10;

  private Names() {}

  /** The first few of {@code total}, and how many more there are. */
  public static String some(Stream<String> names, long total) {
    List<String> listed = names.limit(MAX_LISTED).toList();
    String rest = total > listed.size() ? " and " + (total - listed.size()) + " more" : "";
    return String.join(", ", listed) + rest;
  }
}

package io.fedstream.wire;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** The topics. Their names are a prefix, a dot and the constant in lower case. */
public enum Topic {
  UPDATES,
  COMMANDS,
  RESULTS,
  MANIFESTS,
  RECEIPTS,
  EVENTS,
  TASKS,
  ACCESS,
  UPLOADS;

  /** A gateway creates the others when it first needs them. */
  public static final List<Topic> OF_JOB =
      List.of(UPDATES, COMMANDS, RESULTS, MANIFESTS, RECEIPTS, EVENTS, TASKS);

  public static final String DEFAULT_PREFIX = "fedstream";

  // Kafka allows 249 characters, and the longest suffix takes 10.
  private static final Pattern PREFIX = Pattern.compile("[A-Za-z0-9._-]{1,239}");

  public static String checkPrefix(String prefix) {
    if (!PREFIX.matcher(prefix).matches()) {
      throw FedstreamException.invalid(
          "a topic prefix has 1 to 239 letters, digits, dots, dashes and underscores, unlike "
              + Text.quote(prefix));
    }
    return prefix;
  }

  /**
   * The consumer group as whose offsets the job commits what its newest checkpoint needs. Each
   * one's metadata says why.
   */
  public static String neededGroup(String prefix) {
    return prefix + ".needed";
  }

  public String named(String prefix) {
    return prefix + "." + name().toLowerCase(Locale.ROOT);
  }
}

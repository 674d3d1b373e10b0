package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.proto.Draw;
import io.fedstream.proto.Start;
import java.util.Arrays;
import java.util.List;

/**
 * Draws a round's sample by hashes, so that a site can tell whether it is in without the roster.
 */
public final class Draws {
  private static final int SEED_DIGITS = 16;

  private Draws() {}

  /** {@code size} is from 1 to the number of clients. */
  public static Draw of(String task, long round, List<String> clients, long size) {
    String seed = Sha256.of((round + "/" + task).getBytes(UTF_8)).substring(0, SEED_DIGITS);
    List<String> ranks = clients.stream().map(client -> rank(seed, client)).sorted().toList();
    Draw.Builder draw = Draw.newBuilder().setSeed(seed);
    if (size < ranks.size()) {
      // As few digits as part the two, since a whole hash would give a name away.
      String next = ranks.get((int) size);
      draw.setBound(
          next.substring(
              0, Arrays.mismatch(ranks.get((int) size - 1).toCharArray(), next.toCharArray()) + 1));
    }
    return draw.build();
  }

  /** One without a bound includes everyone. */
  public static boolean includes(Draw draw, String client) {
    return draw.getBound().isEmpty()
        || rank(draw.getSeed(), client).compareTo(draw.getBound()) <= 0;
  }

  /** Whether the round wants an update of this client, if it is on the roster. */
  public static boolean trains(Start start, String client) {
    return !start.getResolved().getScoresOnly() && includes(start.getResolved().getDraw(), client);
  }

  private static String rank(String seed, String client) {
    return Sha256.of((seed + "/" + client).getBytes(UTF_8));
  }
}

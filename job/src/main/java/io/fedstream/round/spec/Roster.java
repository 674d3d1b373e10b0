package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Start;
import io.fedstream.wire.Ids;
import io.fedstream.wire.Keys;
import java.security.PublicKey;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Who may join a round.
 *
 * @param seats by client. If there are none, anyone may join who is not excluded.
 */
public record Roster(Map<String, Seat> seats, Set<String> excluded) {
  public record Seat(double maxWeight, @Nullable PublicKey key) {}

  /** Throws a {@link FedstreamException} that names what is wrong. */
  public static Roster of(Start start) {
    Map<String, Seat> seats = new HashMap<>();
    for (Participant participant : start.getRosterList()) {
      String client =
          Ids.check("the client of roster entry " + (seats.size() + 1), participant.getClient());
      Seat seat =
          RoundSpec.about("the roster's client " + Text.quote(client), () -> seat(participant));
      if (seats.put(client, seat) != null) {
        throw invalid("the roster has client " + Text.quote(client) + " twice");
      }
    }
    start.getExcludeList().forEach(client -> Ids.check("a client to exclude", client));
    if (!seats.isEmpty() && start.hasClients()) {
      throw invalid("a Start takes either a roster or a number of clients, but not both");
    }
    return new Roster(seats, Set.copyOf(start.getExcludeList()));
  }

  /** The roster without those who are excluded, in its order. */
  public static List<String> admitted(Start start) {
    Set<String> excluded = Set.copyOf(start.getExcludeList());
    return start.getRosterList().stream()
        .map(Participant::getClient)
        .filter(client -> !excluded.contains(client))
        .toList();
  }

  private static Seat seat(Participant participant) {
    if (participant.hasMaxWeight()) {
      Parameters.check(
          "maxWeight",
          participant.getMaxWeight(),
          participant.getMaxWeight() >= 0 && Double.isFinite(participant.getMaxWeight()),
          "finite and not negative");
    }
    return new Seat(
        participant.hasMaxWeight() ? participant.getMaxWeight() : Double.POSITIVE_INFINITY,
        participant.getPublicKey().isEmpty() ? null : Keys.publicKey(participant.getPublicKey()));
  }
}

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
 * @param entries by client. If there are none, anyone may join who is not excluded.
 */
public record Roster(Map<String, Entry> entries, Set<String> excluded) {
  public static final Roster ANYONE = new Roster(Map.of(), Set.of());

  public record Entry(double maxWeight, @Nullable PublicKey key) {}

  /** Throws a {@link FedstreamException} that names what is wrong. */
  public static Roster of(Start start) {
    Map<String, Entry> entries = new HashMap<>();
    for (Participant participant : start.getRosterList()) {
      String client =
          Ids.check("the client of roster entry " + (entries.size() + 1), participant.getClient());
      Entry entry =
          RoundSpec.about("the roster's client " + Text.quote(client), () -> entry(participant));
      if (entries.put(client, entry) != null) {
        throw invalid("the roster has client " + Text.quote(client) + " twice");
      }
    }
    start.getExcludeList().forEach(client -> Ids.check("a client to exclude", client));
    if (!entries.isEmpty() && start.hasClients()) {
      throw invalid("a Start takes either a roster or a number of clients, but not both");
    }
    return new Roster(entries, Set.copyOf(start.getExcludeList()));
  }

  /** The roster without those who are excluded, in its order. */
  public static List<String> admitted(Start start) {
    Set<String> excluded = Set.copyOf(start.getExcludeList());
    return start.getRosterList().stream()
        .map(Participant::getClient)
        .filter(client -> !excluded.contains(client))
        .toList();
  }

  private static Entry entry(Participant participant) {
    if (participant.hasMaxWeight()) {
      Parameters.check(
          "maxWeight",
          participant.getMaxWeight(),
          participant.getMaxWeight() >= 0 && Double.isFinite(participant.getMaxWeight()),
          "finite and not negative");
    }
    return new Entry(
        participant.hasMaxWeight() ? participant.getMaxWeight() : Double.POSITIVE_INFINITY,
        participant.getPublicKey().isEmpty() ? null : Keys.publicKey(participant.getPublicKey()));
  }
}

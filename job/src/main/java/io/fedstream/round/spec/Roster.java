package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.proto.Draw;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Start;
import io.fedstream.proto.StartOrBuilder;
import io.fedstream.wire.Draws;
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
public record Roster(Map<String, Entry> entries, Set<String> excluded, Draw draw) {
  public static final Roster ANYONE = new Roster(Map.of(), Set.of(), Draw.getDefaultInstance());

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
    return new Roster(entries, Set.copyOf(start.getExcludeList()), start.getResolved().getDraw());
  }

  /** Gives the Start of this round its draw, if it asks for a sample. */
  public static void draw(Start.Builder start, String task, long round) {
    start.getResolvedBuilder().clearDraw();
    if (!start.hasSample() && !start.getRepeat().hasSample()) {
      return;
    }
    long size = start.hasSample() ? start.getSample() : start.getRepeat().getSample();
    if (start.getRepeat().hasSample() && start.getRepeat().getSample() != size) {
      throw invalid("sample and repeat.sample differ: give only one");
    }
    if (start.getRosterCount() == 0 || start.hasAsync()) {
      throw invalid("a sample is drawn from a roster, in a round that is not asynchronous");
    }
    List<String> clients = admitted(start);
    if (size < 1 || size > clients.size()) {
      throw invalid(
          "the sample must be from 1 to the "
              + clients.size()
              + " client(s) that the roster admits, but is "
              + size);
    }
    if (start.getGoal() > size) {
      throw invalid("a sample of " + size + " cannot reach a goal of " + start.getGoal());
    }
    start.getResolvedBuilder().setDraw(Draws.of(task, round, clients, size));
  }

  /** The roster without those who are excluded or not drawn, in its order. */
  public static List<String> admitted(StartOrBuilder start) {
    Set<String> excluded = Set.copyOf(start.getExcludeList());
    return start.getRosterList().stream()
        .map(Participant::getClient)
        .filter(
            client ->
                !excluded.contains(client) && Draws.includes(start.getResolved().getDraw(), client))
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

package io.fedstream.round.ledger;

import io.fedstream.proto.Member;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TicketRequest;
import io.fedstream.round.machine.Batches;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Tally;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.wire.Sha256;
import java.util.List;

/**
 * What a secure round asks of its holders, and what they have sent. Of each holder's offers and
 * answers the earliest counts.
 */
final class HolderExchange {
  record Books(Claims updates, Claims scores, Claims offers, Claims answers) {}

  private final Marker start;
  private final SecurePolicy policy;
  private final Books books;
  private final Outbox out;

  HolderExchange(Marker start, Books books, Outbox out) {
    this.start = start;
    this.policy = SecurePolicy.of(start.getCommand().getStart().getPolicy());
    this.books = books;
    this.out = out;
  }

  SecurePolicy policy() {
    return policy;
  }

  Claims answers() {
    return books.answers();
  }

  /** Takes an offer or an answer. Returns whether it is the holder's first. */
  boolean hear(Judgement judgement) {
    boolean isOffer = SecureMessages.unverified(judgement.getDetails().getSecure()).hasOffer();
    Claims book = isOffer ? books.offers() : books.answers();
    boolean isFirst = !book.has(judgement.getReceipt().getClient());
    var unused = book.stake(Tally.newBuilder(), judgement);
    return isFirst;
  }

  /** Hands Publish the members' tickets, once every lane has seen the first cut. */
  void ask(Tally.Builder round, Marker cut) {
    TicketRequest request = request();
    round.setRequestSha256(
        request.getSerializedSize() == 0 ? "" : Sha256.of(request.toByteArray()));
    new Closing(start, out).startHoldersTime(round, cut);
    Batches.forEach(
        request.getUpdatesList(), batch -> send(TicketRequest.newBuilder().addAllUpdates(batch)));
    Batches.forEach(
        request.getScoresList(), batch -> send(TicketRequest.newBuilder().addAllScores(batch)));
  }

  void closeIfAnswered(Tally round) {
    if (round.hasRequestSha256() && missingAnswers(round).isEmpty()) {
      new Closing(start, out).onLastAnswer();
    }
  }

  /** As sites and holders see it. Publish adds where the request lies. */
  TaskState.SecureRound progress(Tally round) {
    return TaskState.SecureRound.newBuilder()
        .addAllOffers(
            policy.holders().stream()
                .filter(books.offers()::has)
                .map(books.offers()::secure)
                .toList())
        .addAllMissingOffers(missingOffers())
        .setClosed(round.hasFirstCut())
        .addAllMissingAnswers(missingAnswers(round))
        .build();
  }

  List<String> missingOffers() {
    return policy.holders().stream().filter(holder -> !books.offers().has(holder)).toList();
  }

  List<String> missingAnswers(Tally round) {
    return round.getRequestSha256().isEmpty()
        ? List.of()
        : policy.holders().stream().filter(holder -> !books.answers().has(holder)).toList();
  }

  /** A round that cannot have a result uncovers no sum of updates. */
  TicketRequest request() {
    Start settings = start.getCommand().getStart();
    List<Member> members =
        settings.getResolved().getScoresOnly() ? List.of() : books.updates().members();
    List<Member> scorers = books.scores().members();
    TicketRequest.Builder request = TicketRequest.newBuilder();
    if (members.size() >= settings.getMinClients()) {
      members.forEach(member -> request.addUpdates(books.updates().secure(member.getClient())));
    }
    if (scorers.size() >= policy.content().getMinMembers()) {
      scorers.forEach(scorer -> request.addScores(books.scores().secure(scorer.getClient())));
    }
    return request.build();
  }

  private void send(TicketRequest.Builder part) {
    out.send(Stage.note(start.getTask(), start.getRound()).setTickets(part).build());
  }
}

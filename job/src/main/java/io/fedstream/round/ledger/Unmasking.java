package io.fedstream.round.ledger;

import com.google.protobuf.Struct;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.proto.Answer;
import io.fedstream.proto.Code;
import io.fedstream.proto.Member;
import io.fedstream.proto.SignedMessage;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.Ticket;
import io.fedstream.proto.TicketRequest;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.TallyOrBuilder;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.secure.FixedPoint;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.secure.Tallies;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The ledger's part in a secure round: the holders' offers, the request to them, and their answers.
 */
final class Unmasking {
  /** The earliest records of each kind. */
  record Books(Claims updates, Claims scores, Claims offers, Claims answers) {}

  /**
   * What the tallies say.
   *
   * @param weightUnits the members' total weight
   */
  record Unmasked(long weightUnits, Struct metrics, Struct scores) {}

  private final SecurePolicy policy;
  private final Books books;

  Unmasking(Marker start, Books books) {
    this.policy = SecurePolicy.of(start.getCommand().getStart().getPolicy());
    this.books = books;
  }

  /** As sites and holders see it. Publish adds where the request lies. */
  TaskState.SecureRound progress(TallyOrBuilder round) {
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

  List<String> missingAnswers(TallyOrBuilder round) {
    return round.getRequestSha256().isEmpty()
        ? List.of()
        : policy.holders().stream().filter(holder -> !books.answers().has(holder)).toList();
  }

  /** Once every lane has seen the first cut. A round that cannot have a result uncovers no sum. */
  TicketRequest request(RoundSpec spec) {
    List<Member> members = spec.takesOnlyScores() ? List.of() : books.updates().members();
    List<Member> scorers = books.scores().members();
    TicketRequest.Builder request = TicketRequest.newBuilder();
    if (members.size() >= spec.minClients()) {
      members.forEach(member -> request.addUpdates(books.updates().secure(member.getClient())));
    }
    if (scorers.size() >= policy.content().getMinMembers()) {
      scorers.forEach(scorer -> request.addScores(books.scores().secure(scorer.getClient())));
    }
    return request.build();
  }

  /** Throws why the round must abort. */
  Unmasked unmask(RoundSpec spec, TallyOrBuilder round) {
    List<String> silent = missingAnswers(round);
    if (!silent.isEmpty()) {
      throw new FedstreamException(Code.DEADLINE_EXCEEDED, "no answer came from " + named(silent));
    }
    TicketRequest request = request(spec);
    List<Answer> answers = new ArrayList<>();
    for (String holder :
        round.getRequestSha256().isEmpty() ? List.<String>of() : policy.holders()) {
      Answer answer = SecureMessages.unverified(books.answers().secure(holder)).getAnswer();
      if (!answer.getRefusal().isEmpty()) {
        throw spoilt(
            named(List.of(holder)) + " refused to answer: " + Text.printable(answer.getRefusal()));
      }
      if (!answer.getRequest().equals(round.getRequestSha256())
          || (answer.getUpdatesTallyCount() == 0) != (request.getUpdatesCount() == 0)
          || (answer.getScoresTallyCount() == 0) != (request.getScoresCount() == 0)) {
        throw spoilt(named(List.of(holder)) + " answered another request than the round's");
      }
      answers.add(answer);
    }
    List<Ticket> updates = tickets(request.getUpdatesList());
    List<Ticket> scores = tickets(request.getScoresList());
    long[] ofUpdates = sum(updates, answers.stream().map(Answer::getUpdatesTallyList), "updates");
    long[] ofScores = sum(scores, answers.stream().map(Answer::getScoresTallyList), "scores");
    if (!updates.isEmpty() && Tallies.weightUnits(ofUpdates) <= 0) {
      throw spoilt(
          "the members' weights add up to 0 or less, so a site or a holder has sent a wrong tally");
    }
    Tallies tallies = new Tallies(policy);
    return new Unmasked(
        Tallies.weightUnits(ofUpdates),
        tallies.means(ofUpdates, updates),
        tallies.means(ofScores, scores));
  }

  /** What an output's unmasked words are divided by. */
  double divisor(Recipe recipe, int output, Unmasked totals) {
    Recipe.Part part = recipe.parts().get(output);
    FixedPoint fixedPoint = policy.fixedPoint();
    // Noise is added before dividing.
    boolean isSum = part.rule().equals(Folds.SUM) || recipe.isNoisy();
    if (!part.isFloat()) {
      return isSum ? 1 : (double) totals.weightUnits();
    }
    return Math.scalb(
        isSum ? 1 : fixedPoint.weight(totals.weightUnits()), -fixedPoint.stepExponent());
  }

  double totalWeight(Unmasked totals) {
    return policy.fixedPoint().weight(totals.weightUnits());
  }

  Claims answers() {
    return books.answers();
  }

  static String named(List<String> holders) {
    return (holders.size() == 1 ? "holder " : "holders ")
        + holders.stream().map(Text::quote).collect(Collectors.joining(", "));
  }

  private long[] sum(List<Ticket> tickets, Stream<List<Long>> masks, String what) {
    long[] sum = new long[new Tallies(policy).words()];
    Stream.concat(tickets.stream().map(Ticket::getTallyList), masks)
        .forEach(
            words -> {
              for (int i = 0; i < words.size(); i++) {
                sum[i] += words.get(i);
              }
            });
    if (Tallies.count(sum) != tickets.size()) {
      throw spoilt(
          "the masks of the " + what + " do not cancel, so a site or a holder has sent wrong ones");
    }
    return sum;
  }

  private static List<Ticket> tickets(List<SignedMessage> signed) {
    return signed.stream().map(each -> SecureMessages.unverified(each).getTicket()).toList();
  }

  private static FedstreamException spoilt(String why) {
    return new FedstreamException(Code.FAILED_PRECONDITION, why);
  }
}

package io.fedstream.round.ledger;

import com.google.protobuf.Struct;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.proto.Answer;
import io.fedstream.proto.Code;
import io.fedstream.proto.SignedMessage;
import io.fedstream.proto.Ticket;
import io.fedstream.proto.TicketRequest;
import io.fedstream.round.proto.Tally;
import io.fedstream.secure.FixedPoint;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.secure.Tallies;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Takes the masks off a secure round's tallies, for its verdict. */
final class Unmasking {

  /**
   * What the tallies say.
   *
   * @param weightUnits the members' total weight
   */
  record Unmasked(long weightUnits, Struct metrics, Struct scores) {}

  private final SecurePolicy policy;
  private final HolderExchange holders;

  Unmasking(HolderExchange holders) {
    this.policy = holders.policy();
    this.holders = holders;
  }

  /** Throws why the round must abort. */
  Unmasked unmask(Tally round) {
    List<String> silent = holders.missingAnswers(round);
    if (!silent.isEmpty()) {
      throw new FedstreamException(Code.DEADLINE_EXCEEDED, "no answer came from " + named(silent));
    }
    TicketRequest request = holders.request();
    List<Answer> answers = new ArrayList<>();
    for (String holder :
        round.getRequestSha256().isEmpty() ? List.<String>of() : policy.holders()) {
      Answer answer = SecureMessages.unverified(holders.answers().secure(holder)).getAnswer();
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

  HolderExchange holders() {
    return holders;
  }

  static String named(List<String> names) {
    return (names.size() == 1 ? "holder " : "holders ")
        + names.stream().map(Text::quote).collect(Collectors.joining(", "));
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

package io.fedstream.round.ledger;

import io.fedstream.aggregate.Totals;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.aggregate.rule.Selector;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.ManifestOrBuilder;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.round.proto.Tally;
import io.fedstream.round.spec.RoundSpec;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/**
 * What a round's members amount to, in the ledger and again once the publisher has dropped some.
 */
public final class Members {
  private Members() {}

  public static double[] weights(Member member) {
    return DoubleStream.concat(
            DoubleStream.of(member.getWeight()),
            member.getOtherWeightsList().stream().mapToDouble(w -> w))
        .toArray();
  }

  /** Why these members give no result. */
  public static Optional<String> shortfall(RoundSpec spec, List<Member> members) {
    long adding = members.stream().filter(member -> member.getWeight() > 0).count();
    Rule rule = spec.neediestRule();
    if (adding < rule.minClients() && rule.minClients() > spec.minClients()) {
      return Optional.of(tooFew(adding, rule));
    }
    if (members.size() < spec.minClients()) {
      return Optional.of(
          members.size() + " client(s) counted, and minClients is " + spec.minClients());
    }
    if (adding < rule.minClients()) {
      return Optional.of(tooFew(adding, rule));
    }
    boolean needsWeight =
        spec.isNoisy()
            || spec.plan().outputs().stream().anyMatch(output -> output.rule().needsWeight());
    // FCP's weights are positive, so its total is 0 only without input, and then its mean is NaN.
    if (needsWeight && adding == 0 && !spec.isFcp()) {
      return Optional.of("the weights total 0, so there is no mean");
    }
    if (adding > Selector.MAX_CLIENTS
        && spec.aggregation()
            .recipe()
            .flatMap(recipe -> recipe.ruleOf(Selector.class))
            .isPresent()) {
      return Optional.of(
          String.format(
              "%s clients counted, and %s compares at most %s",
              adding, rule.name(), Selector.MAX_CLIENTS));
    }
    return Optional.empty();
  }

  private static String tooFew(long adding, Rule rule) {
    return adding + " client(s) counted, and " + rule.name() + " needs " + rule.minClients();
  }

  /** Takes members out of a manifest that has not ended, and lists their rejections. */
  public static void reject(Manifest.Builder manifest, List<Receipt> rejections) {
    Set<String> clients = rejections.stream().map(Receipt::getClient).collect(Collectors.toSet());
    List<Member> kept =
        manifest.getMembersList().stream()
            .filter(member -> !clients.contains(member.getClient()))
            .toList();
    Totals weight = new Totals(1);
    kept.forEach(member -> weight.add(member.getWeight()));
    RoundStatus status = manifest.getStatus();
    Tally.Builder tally = Tally.newBuilder().addAllRejections(status.getRejectionsList());
    rejections.forEach(receipt -> Rejections.count(tally, receipt.getCause(), 1));
    List<Receipt> listed =
        Rejections.firstOfEachLane(
            Stream.concat(manifest.getRejectedList().stream(), rejections.stream()).toList());
    manifest
        .clearMembers()
        .addAllMembers(kept)
        .setTotalWeight(weight.get(0))
        .clearRejected()
        .addAllRejected(listed)
        .setStatus(
            status.toBuilder()
                .clearRejections()
                .addAllRejections(tally.getRejectionsList())
                .setNumClientsCompleted(status.getNumClientsCompleted() - rejections.size())
                .setNumInputsAggregatedAndIncluded(
                    status.getNumInputsAggregatedAndIncluded() - rejections.size())
                .setNumClientsFailed(status.getNumClientsFailed() + rejections.size()));
  }

  public static Receipt rejection(
      ManifestOrBuilder manifest, Member member, Cause cause, Code code, String message) {
    return Receipt.newBuilder()
        .setTask(manifest.getTask())
        .setRound(manifest.getRound())
        .setClient(member.getClient())
        .setPosition(member.getPosition())
        .setCause(cause)
        .setCode(code)
        .setMessage(message)
        .setClosesClient(true)
        .build();
  }

  public static List<Member> inLogOrder(List<Member> members) {
    return members.stream()
        .sorted(Comparator.comparing(Member::getPosition, Claims.LOG_ORDER))
        .toList();
  }
}

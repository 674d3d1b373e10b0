package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.optimizer.Optimizer;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Policy;
import io.fedstream.proto.Start;
import io.fedstream.secure.SecurePolicy;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads the policy of a secure round's Start. */
public final class Policies {
  private Policies() {}

  /** Writes what follows from the policy into a Start that has one. */
  public static void resolve(Start.Builder start, String task) {
    SecurePolicy policy = read(start.getPolicy());
    if (!policy.task().equals(task)) {
      throw invalid(
          "the policy is for task "
              + Text.quote(policy.task())
              + ", and not for "
              + Text.quote(task));
    }
    List<Participant> roster = policy.content().getRosterList();
    if (start.hasClients()
        || (start.getRosterCount() > 0 && !start.getRosterList().equals(roster))) {
      throw invalid("a policy has its own roster, so leave out roster and clients");
    }
    long least = policy.content().getMinMembers();
    if (start.getGoal() > 0 && start.getGoal() < least) {
      throw invalid(
          "a goal of "
              + start.getGoal()
              + " would close the round below the policy's minMembers of "
              + least);
    }
    start
        .setPolicy(policy.content())
        .clearRoster()
        .addAllRoster(roster)
        .setMinClients(Math.max(start.getMinClients(), least))
        .getResolvedBuilder()
        .setPolicySha256(policy.digest());
    Set<String> summed =
        RoundSpec.of(start.build()).aggregation().recipe().orElseThrow().parts().stream()
            .filter(part -> part.rule().equals(Folds.SUM))
            .map(part -> part.input().name())
            .collect(Collectors.toSet());
    start
        .getTensorsBuilderList()
        .forEach(tensor -> tensor.setSummed(summed.contains(tensor.getName())));
  }

  /** Null if the Start has none. */
  static @Nullable SecurePolicy of(Start start, Aggregation aggregation) {
    if (!start.hasPolicy()) {
      return null;
    }
    Recipe recipe = aggregation.recipe().orElseThrow(() -> unfit("an FCP configuration"));
    if (start.hasCompression() || start.hasAsync()) {
      throw unfit(start.hasAsync() ? "async" : "compression");
    }
    for (Recipe.Part part : recipe.parts()) {
      Rule rule = part.rule();
      if (!rule.equals(Folds.SUM) && !rule.equals(Folds.MEAN) && !(rule instanceof Optimizer)) {
        throw unfit("the rule " + rule.name());
      }
    }
    SecurePolicy policy = read(start.getPolicy());
    String metric = start.getRepeat().getMetric();
    if (!metric.isEmpty() && !policy.content().getMetricsList().contains(metric)) {
      throw invalid(
          "repeat.metric is " + Text.quote(metric) + ", which is not among the policy's metrics");
    }
    return policy;
  }

  private static SecurePolicy read(Policy given) {
    return RoundSpec.about("the policy", () -> SecurePolicy.of(given));
  }

  private static FedstreamException unfit(String what) {
    return invalid(
        "under a policy the job sees only masked sums, so the Start cannot have " + what);
  }
}

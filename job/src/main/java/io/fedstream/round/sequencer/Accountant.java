package io.fedstream.round.sequencer;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.privacy.Gaussian;
import io.fedstream.proto.Privacy;
import io.fedstream.proto.PrivacyAccount;
import io.fedstream.proto.PrivacySpent;
import io.fedstream.round.spec.Aggregation;
import io.fedstream.round.spec.RoundSpec;

/**
 * Adds up what a task's rounds spend. Gaussian rounds compose exactly, into one Gaussian mechanism.
 * The epsilon and delta of analytics are added to that. Nothing is credited for sampling clients.
 */
final class Accountant {
  private static final double DEFAULT_DELTA = 1e-5;

  private Accountant() {}

  /**
   * The account with this round in it.
   *
   * @throws FedstreamException if the budget does not allow the round
   */
  static PrivacyAccount charge(PrivacyAccount before, Privacy asked, RoundSpec spec) {
    PrivacyAccount.Builder account = withBudget(before, asked);
    Aggregation aggregation = spec.aggregation();
    if (account.hasMaxEpsilon() && !aggregation.isAllNoisy()) {
      throw TaskRounds.notNow(
          "the task has a privacy budget, so each of its rounds needs noise on all results");
    }
    if (!spec.isNoisy()) {
      return account.build();
    }
    if (aggregation instanceof Aggregation.ByRules byRules) {
      double multiplier = byRules.rules().noiseMultiplier();
      account.setMuSquared(account.getMuSquared() + 1 / (multiplier * multiplier));
    } else if (aggregation instanceof Aggregation.Analytic analytic) {
      account
          .setAnalyticsEpsilon(account.getAnalyticsEpsilon() + analytic.queries().epsilon())
          .setAnalyticsDelta(account.getAnalyticsDelta() + analytic.queries().delta());
    }
    PrivacyAccount after = account.setRounds(account.getRounds() + 1).build();
    checkWithinBudget(after);
    return after;
  }

  static boolean allows(PrivacyAccount before, Privacy asked, RoundSpec spec) {
    try {
      charge(before, asked, spec);
      return true;
    } catch (FedstreamException spent) {
      return false;
    }
  }

  /** For a round that was aborted by a command, and so released nothing. The budget stays. */
  static PrivacyAccount refund(PrivacyAccount now, PrivacyAccount before) {
    return now.toBuilder()
        .setRounds(before.getRounds())
        .setMuSquared(before.getMuSquared())
        .setAnalyticsEpsilon(before.getAnalyticsEpsilon())
        .setAnalyticsDelta(before.getAnalyticsDelta())
        .build();
  }

  static PrivacySpent spent(PrivacyAccount account) {
    double gaussian =
        Gaussian.epsilon(
            Math.sqrt(account.getMuSquared()), delta(account) - account.getAnalyticsDelta());
    PrivacySpent.Builder spent =
        PrivacySpent.newBuilder()
            .setRounds(account.getRounds())
            .setEpsilon(gaussian + account.getAnalyticsEpsilon())
            .setDelta(account.getMuSquared() > 0 ? delta(account) : account.getAnalyticsDelta());
    return (account.hasMaxEpsilon() ? spent.setMaxEpsilon(account.getMaxEpsilon()) : spent).build();
  }

  private static PrivacyAccount.Builder withBudget(PrivacyAccount before, Privacy asked) {
    if (before.hasMaxEpsilon()
        && (asked.getMaxEpsilon() > before.getMaxEpsilon() || asked.getDelta() > delta(before))) {
      throw TaskRounds.notNow(
          String.format(
              "the task's budget is epsilon %s at delta %s, and a Start can only lower it",
              before.getMaxEpsilon(), delta(before)));
    }
    PrivacyAccount.Builder account = before.toBuilder();
    if (asked.hasDelta()) {
      account.setDelta(asked.getDelta());
    }
    return asked.hasMaxEpsilon() ? account.setMaxEpsilon(asked.getMaxEpsilon()) : account;
  }

  private static void checkWithinBudget(PrivacyAccount account) {
    double room = delta(account) - account.getAnalyticsDelta();
    if (account.getMuSquared() > 0
        ? room <= 0
        : account.hasMaxEpsilon() && room < -1e-12 * delta(account)) {
      throw Budget.exhausted(
          "the task's analytics would have spent delta %s, and its privacy.delta is %s",
          account.getAnalyticsDelta(), delta(account));
    }
    double epsilon = spent(account).getEpsilon();
    if (account.hasMaxEpsilon() && epsilon > account.getMaxEpsilon() * (1 + 1e-12)) {
      throw Budget.exhausted(
          "the round would bring the task's epsilon to %.5g, and its privacy budget is %s",
          epsilon, account.getMaxEpsilon());
    }
  }

  private static double delta(PrivacyAccount account) {
    return account.hasDelta() ? account.getDelta() : DEFAULT_DELTA;
  }
}

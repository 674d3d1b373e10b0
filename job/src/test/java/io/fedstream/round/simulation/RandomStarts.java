package io.fedstream.round.simulation;

import com.google.protobuf.util.Durations;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorRule;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Draws Starts. The job refuses some for the task's past, or for too low a goal. */
record RandomStarts(int clients, RandomGenerator random) {
  static final int MAX_STALENESS = 2;
  static final String METRIC = "fit";

  private static final List<SimulatedRule> RULES = List.of(SimulatedRule.values());
  private static final List<SimulatedRule> FOLDED =
      RULES.stream()
          .filter(rule -> rule != SimulatedRule.GROUP_BY)
          .filter(rule -> rule.isFcp() || rule == SimulatedRule.SUM || rule == SimulatedRule.MEAN)
          .toList();
  static final List<SimulatedRule> NOISY =
      RULES.stream()
          .filter(
              rule -> rule.isOptimiser() || rule == SimulatedRule.SUM || rule == SimulatedRule.MEAN)
          .toList();

  /** What a task's rounds have in common, so that state and budgets carry over. */
  enum Theme {
    FOLDED,
    ANY,
    OPTIMISED,
    PRIVATE
  }

  Theme theme() {
    return pick(
        List.of(Theme.FOLDED, Theme.FOLDED, Theme.ANY, Theme.ANY, Theme.OPTIMISED, Theme.PRIVATE));
  }

  /** One that is {@code sampled} has every client on its roster. */
  Start study(Theme theme, long round, int rounds, boolean isFirst, boolean sampled) {
    SimulatedRule rule =
        Stream.generate(() -> rule(theme)).filter(any -> !any.isFcp()).findFirst().orElseThrow();
    Start.Builder start =
        draw(theme, rule, round, isFirst).clearAsync().clearClients().clearMinClients();
    int goal = Math.min(clients, rule.selects() ? 3 : random.nextInt(1, 3));
    Repeat.Builder repeat =
        start
            .setGoal(goal)
            .setPublishMetrics(oneIn(2))
            .getRepeatBuilder()
            .setLastRound(round + rounds - 1);
    boolean publishes = start.getPrivacy().getNoiseMultiplier() == 0 || start.getPublishMetrics();
    if (publishes != oneIn(8)) {
      repeat.setMetric(METRIC).setMode(oneIn(6) ? "min" : "max");
      if (!oneIn(3)) {
        repeat.setPatience(oneIn(4) ? 2 : 1);
      }
    }
    if (start.getPrivacy().getNoiseMultiplier() >= 1 && !oneIn(4)) {
      start.getPrivacyBuilder().setNoiseMultiplier(2).setMaxEpsilon(oneIn(2) ? 2.5 : 3.2);
    }
    if (sampled) {
      repeat.setSample(random.nextInt(goal, clients + 1));
      IntStream.range(0, clients)
          .forEach(client -> start.addRosterBuilder().setClient(Integer.toString(client)));
    }
    return (sampled && oneIn(4) ? start.clearGoal() : start).build();
  }

  SimulatedRule rule(Theme theme) {
    if (clients > 6 && oneIn(3)) {
      return oneIn(3) ? SimulatedRule.KRUM : SimulatedRule.BULYAN; // Only a crowd can outvote.
    }
    return switch (oneIn(10) ? Theme.ANY : theme) {
      case FOLDED -> pick(FOLDED);
      case ANY -> pick(RULES);
      case OPTIMISED, PRIVATE -> pick(NOISY);
    };
  }

  Start.Builder draw(Theme theme, SimulatedRule rule, long round, boolean isFirst) {
    Start.Builder start = rule.start().setOutputFormat(Payload.format(random).name());
    if (!rule.isFcp() && oneIn(theme == Theme.FOLDED ? 8 : 3)) {
      addRun(start, rule, round);
    } else {
      addClosing(start);
    }
    if (!rule.isFcp()) {
      addRule(start, rule);
      addPrivacy(start, theme, rule);
      boolean mustBeDeltas = rule == SimulatedRule.SUM && (start.hasAsync() || start.hasPrivacy());
      start.setDeltas(mustBeDeltas || oneIn(theme == Theme.FOLDED ? 10 : 3));
      start.setReproducible(oneIn(4));
      if (oneIn(6) && (start.getDeltas() || !start.hasAsync())) {
        start
            .setCompression(pick(Payload.COMPRESSIONS))
            .getTensorsBuilder(0)
            .setCompressed(rule != SimulatedRule.MAX && rule != SimulatedRule.MIN);
      }
      if (isFirst ? !oneIn(20) : oneIn(3)) {
        start.setBase(oneIn(5) ? "none" : Shelf.drawUpload(random).sha256());
      }
      if (rule.isOptimiser() && oneIn(6)) {
        start.setState("none");
      }
    }
    if (rule.isFcp() ? oneIn(2) : oneIn(6)) {
      start.addReset("privacy");
    }
    return oneIn(8) ? start.setReceipts("rejections") : start;
  }

  private void addRun(Start.Builder start, SimulatedRule rule, long round) {
    start.setGoal(random.nextInt(1, 4) + (rule.selects() ? 2 : 0));
    start.getAsyncBuilder().setMaxStaleness(random.nextInt(MAX_STALENESS + 1));
    if (oneIn(2)) {
      start.getAsyncBuilder().setStalenessExponent(random.nextInt(3));
    }
    if (oneIn(4)) {
      start.getAsyncBuilder().setLastRound(round + random.nextInt(4));
    }
  }

  private void addClosing(Start.Builder start) {
    if (oneIn(3)) {
      start.setClients(random.nextInt(clients + 1));
    }
    if (oneIn(4)) {
      start.setGoal(random.nextInt(1, 4));
    } else if (oneIn(6)) {
      start.setMinClients(random.nextInt(4));
    }
    if (oneIn(4)) {
      start.setDeadline(Durations.fromMillis(random.nextInt(1, 2000)));
    }
  }

  private void addRule(Start.Builder start, SimulatedRule rule) {
    if (!rule.selects() && rule != SimulatedRule.Q_FED_AVG && oneIn(8)) {
      start.addTensorRules(TensorRule.newBuilder().setPattern("*").setRule(parameters(rule)));
    } else {
      start.setRule(parameters(rule));
    }
  }

  private void addPrivacy(Start.Builder start, Theme theme, SimulatedRule rule) {
    boolean isNoisy = theme == Theme.PRIVATE && NOISY.contains(rule) && !oneIn(8);
    if (isNoisy || (theme != Theme.FOLDED && oneIn(4))) {
      start.getPrivacyBuilder().setClipNorm(pick(List.of(0.5, 8.0, 100.0)));
    }
    if (isNoisy && oneIn(4)) {
      start.getPrivacyBuilder().setNoiseMultiplier(1e-5); // So slight that it hides no mistake.
    } else if (isNoisy) {
      start.getPrivacyBuilder().setNoiseMultiplier(random.nextInt(1, 3));
      if (oneIn(2)) {
        start.getPrivacyBuilder().setMaxEpsilon(pick(List.of(2.5, 4.5, 7.0)));
      }
    }
  }

  private Rule.Builder parameters(SimulatedRule rule) {
    Rule.Builder given = Rule.newBuilder();
    int malicious = clients > 6 && !oneIn(4) ? 1 : 0;
    boolean isTuned = oneIn(2);
    return switch (rule) {
      case SUM -> given.setSum(Rule.Sum.getDefaultInstance());
      case MEAN -> given.setMean(Rule.Mean.getDefaultInstance());
      case MAX -> given.setMax(Rule.Max.getDefaultInstance());
      case MIN -> given.setMin(Rule.Min.getDefaultInstance());
      case MEDIAN -> given.setMedian(Rule.Median.getDefaultInstance());
      case TRIMMED_MEAN -> {
        var trimmed = Rule.TrimmedMean.newBuilder();
        yield given.setTrimmedMean(isTuned ? trimmed.setBeta(0.4) : trimmed);
      }
      case KRUM -> {
        var krum = Rule.Krum.newBuilder().setMalicious(malicious);
        yield given.setKrum(isTuned ? krum.setSelect(random.nextInt(2, 5)) : krum);
      }
      case BULYAN -> given.setBulyan(Rule.Bulyan.newBuilder().setMalicious(malicious));
      case FED_AVG_M -> {
        var momentum = Rule.FedAvgM.newBuilder().setServerMomentum(0.9);
        yield given.setFedAvgM(isTuned ? momentum.setServerLearningRate(0.5) : momentum);
      }
      case FED_ADAM -> {
        var adam = Rule.FedAdam.newBuilder();
        yield given.setFedAdam(
            isTuned ? adam.setEta(2).setBeta1(0.5).setBeta2(0.8).setTau(0.1) : adam);
      }
      case FED_YOGI -> {
        var yogi = Rule.FedYogi.newBuilder();
        yield given.setFedYogi(
            isTuned ? yogi.setEta(2).setBeta1(0.5).setBeta2(0.8).setTau(0.1) : yogi);
      }
      case FED_ADAGRAD -> {
        var adagrad = Rule.FedAdagrad.newBuilder();
        yield given.setFedAdagrad(isTuned ? adagrad.setEta(2).setTau(0.1) : adagrad);
      }
      case NESTEROV -> {
        var outer = Rule.Nesterov.newBuilder();
        yield given.setNesterov(isTuned ? outer.setLearningRate(1).setMomentum(0) : outer);
      }
      case Q_FED_AVG -> {
        var fair = Rule.QFedAvg.newBuilder().setClientLearningRate(0.5);
        yield given.setQFedAvg(isTuned ? fair.setQ(2) : fair);
      }
      case FCP_SUM, FCP_MEAN, FCP_WEIGHTED_MEAN, GROUP_BY ->
          throw new IllegalArgumentException(rule.name());
    };
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  private boolean oneIn(int odds) {
    return random.nextInt(odds) == 0;
  }
}

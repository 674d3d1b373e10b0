package io.fedstream.cli.local;

import io.fedstream.cli.round.RuleOptions;
import io.fedstream.demo.Scenario;
import io.fedstream.proto.Rule;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that turn the demo into an attack, or a private, asynchronous or secure run. */
final class ScenarioOptions {
  @Option(
      names = "--poisoned",
      paramLabel = "N",
      description = "The last N clients attack. 0 gives the clean run to compare with.")
  @Nullable Integer poisoned;

  @Option(
      names = "--rule",
      paramLabel = "NAME|JSON",
      description =
          "Such as median or krum. By name, krum and bulyan expect the --poisoned clients."
              + " Default: mean.")
  @Nullable String rule;

  @Option(
      names = "--uneven",
      description =
          "With --poisoned: each client keeps its own uneven share, and gets no fresh sample each"
              + " round.")
  boolean isUneven;

  @Option(names = "--private", description = "Clip the updates, add noise, and show epsilon.")
  boolean isPrivate;

  @Option(names = "--async", description = "Give clients different speeds, and wait for none.")
  boolean isAsync;

  @Option(
      names = "--secure",
      description = "Mask the updates, and show what the operator sees of one.")
  boolean isSecure;

  Scenario scenario(int clients) {
    if (poisoned != null) {
      DemoCommand.checkRange("--poisoned", poisoned, 0, clients - 1);
    }
    OptionalInt attackers = poisoned == null ? OptionalInt.empty() : OptionalInt.of(poisoned);
    Rule parsed = rule == null ? null : parse(rule, attackers.orElse(0));
    return new Scenario(
        attackers, parsed, poisoned != null && !isUneven && !isAsync, isPrivate, isAsync, isSecure);
  }

  private static Rule parse(String text, int attackers) {
    Rule.Builder parsed = RuleOptions.parse(text).toBuilder();
    boolean isName = !text.contains("{");
    if (isName && parsed.hasKrum()) {
      parsed.getKrumBuilder().setMalicious(attackers);
    }
    if (isName && parsed.hasBulyan()) {
      parsed.getBulyanBuilder().setMalicious(attackers);
    }
    return parsed.build();
  }
}

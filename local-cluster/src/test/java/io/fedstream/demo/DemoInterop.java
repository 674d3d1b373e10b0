package io.fedstream.demo;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.assertj.core.api.Condition;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(SharedCluster.class)
class DemoInterop {
  private static final Pattern ACCURACY = Pattern.compile("test accuracy +([\\d.]+)%");
  private static final Pattern EPSILON = Pattern.compile("% +epsilon +([\\d.]+)");
  private static final Pattern STALENESS = Pattern.compile("(\\d+) for client");

  @TempDir Path folder;

  @Test
  void learnsOnItsOwnClusterDespiteTwoFaultyClients() {
    Path model = folder.resolve("model.safetensors");

    String out = Run.fedstream("demo", "-o", model).assertSucceeded().out();

    List<Double> accuracies = numbers(ACCURACY, out);
    assertThat(accuracies).hasSize(11);
    assertThat(accuracies.subList(0, 5)).isSorted().doesNotHaveDuplicates();
    assertThat(accuracies.get(10)).isGreaterThan(95);

    assertThat(out.lines().filter(line -> line.startsWith("  counted")))
        .hasSize(10)
        .allMatch(line -> line.contains("clients 1 2 3 4 5 6 7 8 9 10 11, with"));
    assertThat(out.lines().filter(line -> line.startsWith("  rejected")))
        .hasSize(20)
        .areExactly(10, containing("client 11, DUPLICATE: "))
        .areExactly(10, containing("client 12, NOT_FINITE: "));
    assertThat(out)
        .containsPattern("dashboard is at http://127.0.0.1:\\d+")
        .containsPattern("its page: http://127.0.0.1:\\d+/#token=[^&]+&task=demo-")
        .containsPattern("The clients scored the result of round (9|10) best, at 9")
        .contains("The study has finished", "Wrote the model to " + model);

    assertThat(Formats.detect(Bytes.of(model))).isEqualTo(Formats.SAFETENSORS);
    assertThat(100 * Network.of(Formats.read(model)).accuracy(Digits.load().test()))
        .isCloseTo(accuracies.get(10), within(0.05));
  }

  @Test
  void theSeedDecidesTheRunOnAGivenCluster(Connection connection) {
    String first = briefRun(connection, 7);

    assertThat(first)
        .contains("round 2", "clients 1 2, with")
        .doesNotContain("round 3", "dashboard");
    assertThat(briefRun(connection, 7)).isEqualTo(first);
    assertThat(briefRun(connection, 8)).isNotEqualTo(first);
  }

  @Test
  void threePoisonedClientsOfTenRuinTheMeanButNotRobustRules(Connection connection) {
    String attack = "--clients=10 --poisoned=3 ";

    double clean = finalAccuracy(demo(connection, "--clients=10 --poisoned=0"));
    String mean = demo(connection, attack);
    String median = demo(connection, attack + "--rule=median");

    String krum = demo(connection, attack + "--rule=krum");

    assertThat(clean).isGreaterThan(95);
    assertThat(finalAccuracy(mean)).isLessThan(20);
    assertThat(finalAccuracy(median)).isGreaterThan(clean - 3);
    assertThat(finalAccuracy(krum)).isGreaterThan(clean - 3);
    assertThat(krum).contains("\"malicious\":3");
    // The attackers pass every check, so it is the rule that keeps them out.
    assertThat(List.of(median, krum)).noneMatch(out -> out.contains("rejected"));
    assertThat(krum.lines().filter(line -> line.startsWith("  selected")))
        .hasSize(30)
        .allMatch(line -> line.matches("  selected +[1-7]"));
  }

  @Test
  void aModelThatAnAttackBlowsUpEndsTheRunEarly(Connection connection) {
    assertThat(demo(connection, "--clients=3 --poisoned=2 --rounds=100"))
        .contains("Training now gives NaN", "Wrote the model")
        .doesNotContain("round 100");
  }

  @Test
  void aSecureRunLearnsAndShowsWhatTheOperatorSees(Connection connection) {
    String out = demo(connection, "--secure --clients=4 --rounds=3");

    assertThat(finalAccuracy(out)).isGreaterThan(85);
    assertThat(out)
        .containsPattern("[-+]0\\.\\d{6}  ->  \\p{XDigit}{16}")
        .contains(
            "answered  holder-a holder-b",
            "headers are task, round, sha256, base, secure, signature.");
  }

  @Test
  void aPrivateRunLearnsWhileEpsilonRises(Connection connection) {
    String out = demo(connection, "--private --clients=30");

    assertThat(numbers(EPSILON, out)).hasSize(10).isSorted().doesNotHaveDuplicates();
    // The noise is not seeded, so this is far below the usual figure.
    assertThat(finalAccuracy(out)).isGreaterThan(50);
  }

  @Test
  void anAsynchronousRunLearnsFromStaleUpdatesToo(Connection connection) {
    String out = demo(connection, "--async");

    assertThat(numbers(STALENESS, out)).hasSize(40).contains(0.0).anyMatch(rounds -> rounds >= 3);
    assertThat(out).contains("round 10").doesNotContain("round 11", "rejected");
    assertThat(finalAccuracy(out)).isGreaterThan(80);
  }

  private String briefRun(Connection connection, int seed) {
    return demo(connection, "--rounds=2 --clients=3 --seed=" + seed);
  }

  private String demo(Connection connection, String options) {
    Path model = folder.resolve("shared.safetensors");
    Stream<Object> common = Stream.of("demo", "--bootstrap", connection.bootstrap(), "-o", model);
    return Run.fedstream(Stream.concat(common, Stream.of(options.split(" "))).toArray())
        .assertSucceeded()
        .out();
  }

  private static double finalAccuracy(String out) {
    List<Double> accuracies = numbers(ACCURACY, out);
    return accuracies.get(accuracies.size() - 1);
  }

  private static List<Double> numbers(Pattern pattern, String out) {
    return pattern.matcher(out).results().map(m -> Double.valueOf(m.group(1))).toList();
  }

  private static Condition<String> containing(String text) {
    return new Condition<>(line -> line.contains(text), text);
  }
}

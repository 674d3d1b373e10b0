package io.fedstream.demo;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

import com.google.errorprone.annotations.FormatMethod;
import com.google.gson.JsonPrimitive;
import io.fedstream.Text;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Rule;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Receipts;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/** Prints the demo's story. */
public record Narrator(Consumer<String> out, Scenario scenario) {
  private static final int BAR_WIDTH = 50;
  private static final int COMMONEST_DIGITS = 3;
  private static final int SHOWN_VALUES = 4;
  private static final Comparator<String> BY_NUMBER =
      Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder());

  void introduce(List<Device> devices, Digits digits, double untrainedAccuracy) {
    print(
        "%d clients hold %,d handwritten digits, and %,d more are kept for testing.",
        devices.size(), digits.training().size(), digits.test().size());
    print("Data: E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0.");
    explainScenario(devices.size());
    out.accept("");
    print("  client  images  commonest digits");
    for (int i = 0; i < devices.size(); i++) {
      Device device = devices.get(i);
      String speed = scenario.isAsync() ? "takes " + Timetable.ticksOf(i) + " tick(s)  " : "";
      print(
          "  %6s  %6d  %-16s  %s%s",
          device.id(),
          device.images().size(),
          commonestDigits(device),
          speed,
          label(device.fault()));
    }
    out.accept("");
    printAccuracy("untrained", untrainedAccuracy, "");
  }

  void report(Manifest manifest, double accuracy) {
    String spent =
        manifest.hasPrivacy()
            ? String.format(Locale.ROOT, "epsilon %5.2f  ", manifest.getPrivacy().getEpsilon())
            : "";
    printAccuracy("round " + manifest.getRound(), accuracy, spent);
    List<Member> members =
        manifest.getMembersList().stream()
            .sorted(Comparator.comparing(Member::getClient, BY_NUMBER))
            .toList();
    String ids = Text.printable(members.stream().map(Member::getClient).collect(joining(" ")));
    if (scenario.isPrivate()) {
      print("  counted   %d clients, with equal weights", members.size());
    } else {
      print("  counted   clients %s, with %,.0f images", ids, manifest.getTotalWeight());
    }
    if (scenario.isAsync()) {
      print(
          "  staleness %s",
          members.stream().map(m -> staleness(manifest, m)).collect(joining(", ")));
    }
    if (scenario.isSecure()) {
      print(
          "  answered  %s",
          manifest.getHoldersList().stream().map(Member::getClient).sorted().collect(joining(" ")));
    }
    if (manifest.getSelectedCount() > 0) {
      print("  selected  %s", Text.printable(String.join(" ", manifest.getSelectedList())));
    }
    manifest.getRejectedList().stream()
        .sorted(Comparator.comparing(Receipt::getClient, BY_NUMBER))
        .forEach(this::printRejection);
  }

  /** {@code masked} begins with the words of that tensor. */
  void showMasked(String client, String name, Tensor trained, Bytes masked, List<String> headers) {
    out.accept("");
    print(
        "  What client %s trained in %s, and what the operator sees of it in Kafka:", client, name);
    for (int i = 0; i < SHOWN_VALUES; i++) {
      print(
          "    %+.6f  ->  %016x",
          trained.doubleAt(i), masked.numberAt((long) Long.BYTES * i, Long.BYTES));
    }
    print("  Its headers are %s.", String.join(", ", headers));
    print(
        "  Its weight and its metrics are masked too. Only the holders' answers uncover the sum.");
    out.accept("");
  }

  void reportFinish(TaskState task) {
    out.accept("");
    print("The study has finished: one Start ran all of its rounds.");
    if (task.hasBestResult()) {
      print(
          "The clients scored the result of round %d best, at %.1f%% on their own images.",
          task.getBestResult().getRound(), 100 * task.getStudy().getBestValue());
    }
  }

  void reportDivergence(int round) {
    print("Training now gives NaN, so round %d has too few updates and the run stops.", round);
  }

  /** A JSON string is also a Python string, so any file name survives in the program. */
  public void conclude(Path model) {
    print(
        """

        Wrote the model to %1$s.
        To load and test it in Python (pip install safetensors scikit-learn):

        from safetensors.numpy import load_file
        from sklearn.datasets import load_digits
        model = load_file(%2$s)
        x, y = load_digits(return_X_y=True)
        hidden = (x[::%3$d] / %4$d @ model["hidden.weight"].T + model["hidden.bias"]).clip(min=0)
        scores = hidden @ model["output.weight"].T + model["output.bias"]
        print(f"{(scores.argmax(axis=1) == y[::%3$d]).mean():.1%%}")
        """,
        Text.printable(model.toString()),
        new JsonPrimitive(model.toString()),
        Digits.TEST_STRIDE,
        Digits.FULL_INK);
  }

  private void explainScenario(int clients) {
    if (scenario.isEven()) {
      print(
          "Each round deals the images anew, since robust rules assume that honest clients are"
              + " alike.");
    }
    int poisoned = scenario.poisoned().orElse(0);
    if (poisoned > 0) {
      print(
          "%d client(s) attack: each trains, reverses its change, and sends it %d times as large.",
          poisoned, Device.POISON_BOOST);
    }
    Rule rule = scenario.rule();
    if (rule != null) {
      explainRule(rule);
    }
    if (scenario.isPrivate()) {
      print(
          "Changes are clipped to norm %s, with noise multiplier %s. Epsilon is at delta %.0e.",
          Scenario.PRIVACY.getClipNorm(),
          Scenario.PRIVACY.getNoiseMultiplier(),
          Scenario.PRIVACY.getDelta());
      print("The noise is secret, so the seed does not repeat this run.");
    }
    if (scenario.isSecure()) {
      print(
          "Clients mask what they send. The key holders %s answer only for %d or more together.",
          String.join(" and ", LocalConsortium.HOLDERS), LocalConsortium.MIN_MEMBERS);
      print("Here all of them share one process. In earnest, each is run by another party.");
    }
    if (scenario.isAsync()) {
      print(
          "Time is simulated, and every %d update(s) close a round. Stale updates count less.",
          Timetable.goalFor(clients));
      print("Staleness is the number of rounds that closed while a client trained.");
    }
  }

  private void explainRule(Rule rule) {
    print("The rule is %s.", new String(Encoding.JSON.encode(rule), UTF_8).replaceAll("\\s", ""));
    if (rule.hasKrum() && rule.getKrum().getSelect() > 1) {
      print(
          "That is MultiKrum: it averages the %d most central updates.",
          rule.getKrum().getSelect());
    } else if (rule.hasKrum()) {
      print("Plain Krum keeps one update a round, so it learns more slowly than the clean mean.");
      print("MultiKrum keeps more: give the rule as JSON, with \"select\".");
    } else if (rule.hasMedian() && !scenario.isEven()) {
      print("The median loses accuracy when clients hold different digits. ");
    }
  }

  private static String staleness(Manifest manifest, Member member) {
    long rounds = manifest.getRound() - 1 - member.getBase();
    return rounds + " for client " + Text.printable(member.getClient());
  }

  private void printAccuracy(String stage, double accuracy, String beside) {
    String bar = "#".repeat((int) Math.round(accuracy * BAR_WIDTH));
    print("%-10s  test accuracy %5.1f%%  %s%s", stage, 100 * accuracy, beside, bar);
  }

  private void printRejection(Receipt receipt) {
    print(
        "  rejected  client %s, %s",
        Text.printable(receipt.getClient()), Receipts.rejection(receipt));
  }

  private static String commonestDigits(Device device) {
    Map<Integer, Long> counts =
        device.images().stream().collect(groupingBy(Digit::label, TreeMap::new, counting()));
    return counts.entrySet().stream()
        .sorted(Map.Entry.comparingByValue(Comparator.reverseOrder()))
        .limit(COMMONEST_DIGITS)
        .map(count -> count.getKey().toString())
        .collect(joining(" "));
  }

  private static String label(Device.Fault fault) {
    return switch (fault) {
      case NONE -> "";
      case SENDS_NAN -> "sends NaN";
      case SENDS_TWICE -> "sends twice";
      case POISONS -> "poisoned";
    };
  }

  @FormatMethod
  private void print(String format, Object... arguments) {
    out.accept(String.format(Locale.ROOT, format, arguments).stripTrailing());
  }
}

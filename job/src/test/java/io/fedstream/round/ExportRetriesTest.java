package io.fedstream.round;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Start;
import io.fedstream.round.export.ExportMachine;
import io.fedstream.round.export.Exports;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Seams;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.harness.Watcher;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.publish.Publisher;
import io.fedstream.round.spec.DefaultLimits;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ExportRetriesTest implements Seams, Exports {
  private static final String START = Starts.sum("'export': {}");

  private final List<Double> attempts = new ArrayList<>();
  private final Rig rig = new Rig(1, Settings.ROOMY, this, Watcher.NONE);
  private boolean isBroken;

  @BeforeEach
  void giveTheJobAnExportRoot() {
    rig.broker()
        .append(
            Settings.settingsSigner()
                .sign(
                    Topic.COMMANDS,
                    0,
                    "",
                    LoggedSettings.newBuilder()
                        .setVersion(FormatVersion.CURRENT)
                        .setLimits(DefaultLimits.LIMITS)
                        .setExports(true)
                        .build()));
  }

  @Test
  void aFailedExportIsTriedAgainAfterARestoreAndHoldsUpNoRound() {
    isBroken = true;
    Vectors.run(rig, 1, START, Draft.update("a", 1));
    Vectors.run(rig, 2, START, Draft.update("a", 2));
    pass(ExportMachine.FIRST_PAUSE_MS);

    assertThat(events())
        .containsExactly("exportFailed 1", "completed 1", "exportFailed 2", "completed 2");
    assertThat(attempts).containsExactly(1.0, 2.0, 1.0, 2.0);
    assertThat(rig.out().taskState().getLastEnded().getExport().getCode())
        .isEqualTo(Code.UNAVAILABLE);

    rig.restore(rig.snapshot());
    isBroken = false;
    pass(2 * ExportMachine.FIRST_PAUSE_MS);

    assertThat(events()).endsWith("exported 1", "exported 2");
    assertThat(rig.out().taskState().getLastEnded().getExport().getPath()).isEqualTo("2");
    rig.assertNoRoundIsHeld();
  }

  @Test
  void aResultOfAnyFormatIsExported() {
    for (Format format : Formats.all()) {
      int round = attempts.size() + 1;
      Vectors.run(
          rig,
          round,
          Starts.sum("'export': {}", "'outputFormat': '" + format.name() + "'"),
          Draft.update("a", round));

      assertThat(attempts).as(format.name()).hasSize(round).endsWith((double) round);
    }
  }

  @Test
  void attemptsEndAfterAboutADay() {
    isBroken = true;
    Vectors.run(rig, 1, START, Draft.update("a", 1));
    IntStream.range(0, 48).forEach(hour -> pass(Duration.ofHours(1).toMillis()));

    assertThat(attempts).hasSize(37);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void aDeletedTaskIsNotExported() {
    isBroken = true;
    Vectors.run(rig, 1, START, Draft.update("a", 1));
    rig.ask(0, "'deleteTask': {}");
    pass(ExportMachine.FIRST_PAUSE_MS);

    assertThat(attempts).hasSize(1);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void aRoundEndsWithoutAnExportThatHangs() {
    rig.ask(1, START);
    rig.send(Draft.update("a", 1));
    rig.command(1, Rig.COMPLETE);
    rig.runExcept("> export");
    assertThat(events()).isEmpty();

    rig.broker().advance(Publisher.EXPORT_PATIENCE_MS);
    rig.runExcept("> export");
    assertThat(events()).containsExactly("completed 1");

    rig.run();
    assertThat(events()).endsWith("exported 1");
    assertThat(rig.out().taskState().getLastEnded().getExport().getPath()).isEqualTo("1");
  }

  @Override
  public Exports exports() {
    return this;
  }

  @Override
  public Optional<String> objection(Start start) {
    return Optional.empty();
  }

  @Override
  public ExportOutcome export(String task, long round, Start start, Map<String, Tensor> result) {
    attempts.add(result.get("w").doubleAt(0));
    return (isBroken
            ? ExportOutcome.newBuilder().setCode(Code.UNAVAILABLE)
            : ExportOutcome.newBuilder().setPath("" + round))
        .build();
  }

  private void pass(long millis) {
    rig.broker().advance(millis);
    rig.run();
  }

  private List<String> events() {
    return rig
        .out()
        .events(EventTypes.EXPORTED, EventTypes.EXPORT_FAILED, EventTypes.COMPLETED)
        .stream()
        .map(event -> event.getType() + " " + event.getRound())
        .toList();
  }
}

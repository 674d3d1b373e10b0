package io.fedstream.round;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.ExportOutcome;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Seams;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.harness.Watcher;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Note;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Random;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** However a round's work is divided, interrupted or migrated, its bytes are those of format 1. */
class DividedWorkTest {
  private static final long SEED = 13;

  /** Each digest is what the release of format 1 gives for {@link WideRounds} with the settings. */
  static Stream<Arguments> rules() {
    return """
    a92149ef2d5c3bcb | 'rule': {'median': {}}
    a0e8e28890cf9d43 | 'rule': {'trimmedMean': {}}, 'outputDtype': 'float64'
    1dee0d9b02aef225 | 'rule': {'krum': {'malicious': 1, 'select': 3}}
    302827e3cf2f1b9e | 'rule': {'bulyan': {'malicious': 1}}
    09698bb96c5ed42b | 'rule': {'krum': {'select': 2}}, 'privacy': {'clipNorm': 123}, BASE
    aa90a75e5d018577 | 'rule': {'median': {}}, 'privacy': {'clipNorm': 123}, BASE
    93f8cd81636665e1 | 'rule': {'mean': {}}, 'privacy': {'clipNorm': 123}, BASE
    6d1e4bdff6b3978c | 'rule': {'mean': {}}, 'reproducible': true, 'privacy': {'clipNorm': 123}, BASE
    d93f032c2a108a5f | 'rule': {'sum': {}}, 'deltas': true, 'privacy': {'clipNorm': 87}, BASE
    4c7968e9b0e8c436 | 'rule': {'mean': {}}, 'deltas': true, BASE
    e6081a5cbd10c5df | 'rule': {'fedAdam': {}}, BASE
    5cbd10d43646e13c | 'rule': {'fedYogi': {}}, 'tensorRules': [{'pattern': 'z', 'rule': {'fedAvgM': {}}}, {'pattern': 'a', 'rule': {'median': {}}}], BASE
    f982868d56d75434 | 'rule': {'fedAdagrad': {}}, 'privacy': {'clipNorm': 123, 'noiseMultiplier': 0.5}, BASE
    b8f2b9ccedf57309 | 'rule': {'qFedAvg': {'clientLearningRate': 0.1}}, BASE
    450c763a3cff81b2 | 'rule': {'max': {}}
    """
        .lines()
        .map(line -> Arguments.of(line.substring(19), line.substring(0, 16)));
  }

  @ParameterizedTest
  @MethodSource("rules")
  void parallelismAndMemoryChangeNoByte(String settings, String digest) {
    for (Settings job : List.of(job(1, 64 << 20), job(2, 2 << 20), job(3, 0))) {
      Rig rig = inFirstFormat(new Rig(2, job));
      WideRounds.play(rig, settings, rig::run);

      assertThat(WideRounds.digest(rig)).as("%s", job).isEqualTo(digest);
      rig.assertNoRoundIsHeld();
      if (job.parallelism() == 3) {
        rig.assertVerifies(2);
      }
    }
  }

  @ParameterizedTest
  @MethodSource("rules")
  void shardsGoOnFromAnyCheckpoint(String settings, String digest) {
    Random random = new Random(SEED);
    Rig rig = inFirstFormat(new Rig(2, job(3, 0)));
    WideRounds.play(
        rig,
        settings,
        () -> {
          rig.runExcept("> prepare");
          while (rig.step(random, 1 + random.nextInt(60))) {
            Snapshot checkpoint = rig.snapshot();
            rig.step(random, random.nextInt(10));
            rig.restore(checkpoint, job(1 + random.nextInt(3), 0));
          }
        });

    assertThat(WideRounds.digest(rig)).as("seed %d", SEED).isEqualTo(digest);
    rig.assertNoRoundIsHeld();
  }

  @ParameterizedTest
  @MethodSource("rules")
  void aRoundThatFormat1LeftInPublishIsFinishedThere(String settings, String digest) {
    Rig rig = inFirstFormat(new Rig(2, Settings.ROOMY, new FirstFormatLedger(), Watcher.NONE));
    WideRounds.play(rig, settings, rig::run);

    assertThat(WideRounds.digest(rig)).isEqualTo(digest);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void aBaseThatMovesDuringTheRoundIsReadFromItsCopy() {
    Rig rig = new Rig(1);
    rig.ask(1, Vectors.start(2, "'deltas': true", Vectors.base(rig, 1, 2)));
    rig.send(Draft.update("a", 10, 20));
    rig.command(1, Rig.COMPLETE);
    rig.runExcept("> step");
    long end = rig.broker().partition(Topic.RESULTS, 0).endOffset();
    Vectors.base(rig, 1, 2);
    rig.broker().partition(Topic.RESULTS, 0).deleteBefore(end);
    rig.run();

    assertThat(Vectors.result(rig, 1)).containsExactly(11, 22);
  }

  @Test
  void aRoundEndsThatAnEarlierRunsTurnLetOvertakeItsPredecessor() {
    Rig rig = new Rig(1);
    rig.ask(1, Vectors.start(1, "'deltas': true", Vectors.base(rig, 1)));
    rig.send(Draft.update("a", 10));
    rig.command(1, Rig.COMPLETE);
    rig.command(2, Vectors.start(1, "'deltas': true"));
    rig.send(Draft.update("a", 100).round(2));
    rig.command(2, Rig.COMPLETE);
    rig.runExcept("> step 0/1/");
    Snapshot checkpoint = rig.snapshot();
    rig.runExcept("> step 0/2/");

    rig.restore(checkpoint);
    rig.runExcept("> step 0/1/");
    rig.run();

    assertThat(rig.out().value(2)).isEqualTo(111);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void feedbackWithoutTheJobsSignatureIsARefusedCommand() {
    Rig rig = new Rig(1);
    Note note = Stage.note(Rig.TASK, 1).setExported(ExportOutcome.getDefaultInstance()).build();
    LogRecord forged = rig.broker().append(new Feedback(Settings.signer("other")).record(note));

    assertThat(rig.answer(forged).getType()).isEqualTo(EventTypes.REFUSED);
  }

  private static Settings job(int parallelism, long windowBytes) {
    return new Settings(
        windowBytes, windowBytes == 0 ? 300_000 : 4 << 20, Encoding.PROTOBUF, parallelism);
  }

  private static Rig inFirstFormat(Rig rig) {
    rig.submit(FormatVersion.FIRST, UnaryOperator.identity());
    return rig;
  }

  /** Sends what the ledger of format 1 sent: all to Publish, and no chunk's length. */
  private static final class FirstFormatLedger implements Seams {
    private int slices;

    @Override
    public Outbox outbox(String operator, Outbox out) {
      return !operator.equals("ledger")
          ? out
          : (Outbox)
              Proxy.newProxyInstance(
                  getClass().getClassLoader(),
                  new Class<?>[] {Outbox.class},
                  (proxy, method, arguments) -> {
                    if (!method.getName().equals("send")) {
                      return method.invoke(out, arguments);
                    }
                    Note note = (Note) arguments[0];
                    if (Stage.of(note) != Stage.PREPARE) {
                      out.send(asOfFirstFormat(note.toBuilder()).build());
                    }
                    return null;
                  });
    }

    private Note.Builder asOfFirstFormat(Note.Builder note) {
      if (note.hasSliceVerdict()) {
        note.getSliceVerdictBuilder().clearStepShards();
        slices++;
      } else if (note.hasMemberDetails()) {
        note.getMemberDetailsBuilder()
            .getDetailsBuilderList()
            .forEach(details -> details.getOriginBuilder().clearLengths());
      } else if (note.hasRoundVerdict()) {
        note.getRoundVerdictBuilder().clearShards().setSenders(slices);
        slices = 0;
      }
      return note;
    }
  }
}

package io.fedstream.flink;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Position;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Note;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.serialization.SerializerConfigImpl;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.typeutils.runtime.kryo.KryoSerializer;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.streaming.util.KeyedOneInputStreamOperatorTestHarness;
import org.junit.jupiter.api.Test;

class MachineOperatorTest {
  private static final long PATIENCE_MS = 100;

  /** Collects a task's rounds, and writes how many there were once no more come for a while. */
  private static final class Counter implements Machine<Note> {
    private final StateStore.Cell<Position> due;
    private final StateStore.Table<Note> notes;
    private final Outbox out;

    Counter(StateStore state, Outbox out) {
      this.due = state.cell("due", Codec.of(Position.getDefaultInstance()));
      this.notes = state.table("notes", Codec.of(Note.getDefaultInstance()));
      this.out = out;
    }

    @Override
    public void handle(Note note) {
      out.cancelWake(due.orElse(Position.getDefaultInstance()).getOffset());
      due.set(Position.newBuilder().setOffset(out.nowMs() + PATIENCE_MS).build());
      out.wakeAt(due.require().getOffset());
      notes.put(Long.toString(note.getRound()), note);
      out.send(note);
    }

    @Override
    public void wake(long timeMs) {
      long count = StreamSupport.stream(notes.entries().spliterator(), false).count();
      String key = notes.require("1").getTask() + ": " + count + " at " + timeMs;
      out.write(new OutRecord(Topic.EVENTS, null, key, new byte[0], List.of()));
    }
  }

  @Test
  void stateAndTimersBelongToAKeyAndSurviveARestore() throws Exception {
    OperatorSubtaskState saved;
    try (var before = harness((state, out, subtask) -> new Counter(state, out))) {
      before.open();
      before.processElement(note("a", 1), 0);
      before.processElement(note("b", 1), 0);
      saved = before.snapshot(1, 0);
      before.processElement(note("b", 2), 0);
    }

    try (var after = harness((state, out, subtask) -> new Counter(state, out))) {
      after.initializeState(saved);
      after.open();
      after.setProcessingTime(50);
      after.processElement(note("a", 2), 0);
      after.setProcessingTime(1000);

      assertThat(after.extractOutputValues())
          .map(OutRecord::key)
          .containsExactly("b: 1 at 100", "a: 2 at 150");
    }
  }

  @Test
  void aNoteGoesToItsStageAlone() throws Exception {
    try (var harness = harness((state, out, subtask) -> new Counter(state, out))) {
      harness.open();
      harness.processElement(note("a", 1), 0);

      assertThat(harness.getSideOutput(MachineOperator.to(Stage.LEDGER)))
          .map(record -> record.getValue())
          .containsExactly(note("a", 1));
      assertThat(harness.getSideOutput(MachineOperator.to(Stage.MERGE))).isNull();
      assertThat(harness.extractOutputValues()).isEmpty();
    }
  }

  @Test
  void resourcesCloseWithTheOperator() throws Exception {
    AtomicBoolean closed = new AtomicBoolean();
    try (var harness =
        harness(
            (state, out, subtask) -> {
              subtask.<AutoCloseable>keep(() -> closed.set(true));
              return note -> {};
            })) {
      harness.open();
      assertThat(closed).isFalse();
    }
    assertThat(closed).isTrue();
  }

  private static Note note(String task, long round) {
    return Stage.note(task, round).setDataLoss("any note for the ledger").build();
  }

  private static KeyedOneInputStreamOperatorTestHarness<String, Note, OutRecord> harness(
      MachineOperator.Factory<Note> factory) throws Exception {
    var operator = new MachineOperator<String, Note>(factory);
    var harness =
        new KeyedOneInputStreamOperatorTestHarness<>(operator, Note::getTask, Types.STRING);
    // The harness copies what it collects, which the job never does.
    harness.setup(
        new KryoSerializer<>(OutRecord.class, new SerializerConfigImpl()) {
          @Override
          public OutRecord copy(OutRecord record) {
            return record;
          }
        });
    return harness;
  }
}

package io.fedstream.round.lane;

import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Note;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Passes on the notes of a subtask's lanes, in order, and joins a round's consecutive judgements
 * into one. What it holds is in no checkpoint, so it must be flushed before each.
 */
public final class JudgementBatches {
  private static final int MAX_BYTES = 16 << 10;

  /** While a backlog keeps the lanes busy. */
  private static final long MAX_WAIT_MS = 5;

  private final Consumer<Note> receiver;
  private final LongSupplier clock;
  private Note.@Nullable Builder held;
  private int bytes;
  private long dueMs;

  public JudgementBatches(Consumer<Note> receiver, LongSupplier clock) {
    this.receiver = receiver;
    this.clock = clock;
  }

  public void send(Note note) {
    if (held != null
        && !(note.hasJudgement()
            && note.getRound() == held.getRound()
            && note.getTask().equals(held.getTask()))) {
      flush();
    }
    if (!note.hasJudgement()) {
      receiver.accept(note);
      return;
    }
    if (held == null) {
      held = Stage.note(note.getTask(), note.getRound());
      dueMs = clock.getAsLong() + MAX_WAIT_MS;
      bytes = 0;
    }
    held.getJudgementsBuilder().addEach(note.getJudgement());
    bytes += note.getJudgement().getSerializedSize();
    if (bytes >= MAX_BYTES) {
      flush();
    }
  }

  public void flushIfDue() {
    if (held != null && clock.getAsLong() >= dueMs) {
      flush();
    }
  }

  public void flush() {
    if (held != null) {
      Note batch = held.build();
      held = null;
      receiver.accept(batch);
    }
  }
}

package io.fedstream.round.machine;

import io.fedstream.round.proto.Note;

/** The stages that notes travel to, and the key under which each handles one. */
public enum Stage {
  LEDGER,
  REFOLD,
  MERGE,
  PUBLISH;

  public static Stage of(Note note) {
    return switch (note.getKindCase()) {
      case JUDGEMENT, ADMITTED_AFTER_ALL, MARKER_SEEN, DATA_LOSS -> LEDGER;
      case REFOLD -> REFOLD;
      case SUMS, SLICE_VERDICT -> MERGE;
      case OPENED,
          MANIFEST_PART,
          MEMBER_DETAILS,
          ROUND_VERDICT,
          RESULT_SLICE,
          STATUS_ANSWER,
          DELETED,
          RECOVERED ->
          PUBLISH;
      case KIND_NOT_SET -> throw new IllegalStateException("a note has no content");
    };
  }

  /** The task comes last, so no name can pass for another key. */
  public static String key(Note note) {
    return switch (of(note)) {
      case LEDGER -> note.getRound() + "/" + note.getTask();
      case REFOLD -> note.getRefold().getPartition() + "/" + note.getRound() + "/" + note.getTask();
      case MERGE -> slice(note) + "/" + note.getRound() + "/" + note.getTask();
      case PUBLISH -> note.getTask();
    };
  }

  public static Note.Builder note(String task, long round) {
    return Note.newBuilder().setTask(task).setRound(round);
  }

  private static int slice(Note note) {
    return note.hasSums() ? note.getSums().getSlice() : note.getSliceVerdict().getSlice();
  }
}

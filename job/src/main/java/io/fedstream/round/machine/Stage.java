package io.fedstream.round.machine;

import io.fedstream.round.proto.Address;
import io.fedstream.round.proto.Note;
import java.util.List;

/** The stages that notes travel to, and the key under which each handles one. */
public enum Stage {
  LEDGER,
  REFOLD,
  MERGE,
  PREPARE,
  MEASURE,
  REDUCE,
  STEP,
  PUBLISH,
  EXPORT;

  public static Stage of(Note note) {
    return switch (note.getKindCase()) {
      case JUDGEMENT, JUDGEMENTS, ADMITTED_AFTER_ALL, MARKER_SEEN, DATA_LOSS -> LEDGER;
      case REFOLD -> REFOLD;
      case SUMS, SLICE_VERDICT -> MERGE;
      case WORK, PIECE, RESULT_SLICE -> note.hasTo() ? valueOf(note.getTo().getStage()) : PUBLISH;
      case OPENED,
          MANIFEST_PART,
          MEMBER_DETAILS,
          TICKETS,
          ROUND_VERDICT,
          STATUS_ANSWER,
          DELETED,
          RECOVERED,
          REQUEST,
          EXPORTED,
          RENEWED,
          TEMPLATE_SUITS,
          FINISH ->
          PUBLISH;
      case EXPORT, TEMPLATE_CHECK, RENEWAL, CANCEL_EXPORTS -> EXPORT;
      case CONCLUSION, KIND_NOT_SET ->
          throw new IllegalStateException("no stage takes " + note.getKindCase());
    };
  }

  /** The task comes last, so no name can pass for another key. */
  public static String key(Note note) {
    String round = note.getRound() + "/" + note.getTask();
    return switch (of(note)) {
      case LEDGER -> round;
      case REFOLD -> note.getRefold().getPartition() + "/" + round;
      case MERGE -> slice(note) + "/" + round;
      case PREPARE, MEASURE, REDUCE, STEP -> note.getTo().getShard() + "/" + round;
      case PUBLISH, EXPORT -> note.getTask();
    };
  }

  public static Note.Builder note(String task, long round) {
    return Note.newBuilder().setTask(task).setRound(round);
  }

  /** A reduced slice goes to the shards of Step that need it or, if there are none, to Publish. */
  public static List<Note> toSteps(Note.Builder slice, List<Integer> shards, int parallelism) {
    return shards.isEmpty()
        ? List.of(slice.build())
        : shards.stream()
            .map(shard -> slice.setTo(STEP.address(shard, parallelism)).build())
            .toList();
  }

  /** One of this stage's shards. */
  public Address address(int shard, int parallelism) {
    return Address.newBuilder()
        .setStage(name())
        .setShard(shard)
        .setParallelism(parallelism)
        .build();
  }

  private static int slice(Note note) {
    return note.hasSums() ? note.getSums().getSlice() : note.getSliceVerdict().getSlice();
  }
}

package io.fedstream.round.lane;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.MarkerSeen;
import io.fedstream.round.proto.Note;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class JudgementBatchesTest {
  private final List<Note> sent = new ArrayList<>();
  private final AtomicLong nowMs = new AtomicLong();
  private final JudgementBatches batches = new JudgementBatches(sent::add, nowMs::get);

  @Test
  void nothingOvertakesAJudgementOrJoinsThatOfAnotherRound() {
    Note marker = Stage.note("a", 2).setMarkerSeen(MarkerSeen.getDefaultInstance()).build();
    Stream.of(judgement("a", 1), judgement("a", 1), judgement("b", 1), judgement("b", 2), marker)
        .forEach(batches::send);

    assertThat(sent)
        .extracting(note -> Stage.key(note) + " " + note.getJudgements().getEachCount())
        .containsExactly("1/a 2", "1/b 1", "2/b 1", "2/a 0");
  }

  @Test
  void aBacklogHoldsAJudgementBackForAFewMillisecondsOnly() {
    batches.send(judgement("a", 1));
    batches.flushIfDue();
    assertThat(sent).isEmpty();

    nowMs.set(5);
    batches.flushIfDue();
    assertThat(sent).hasSize(1);
  }

  private static Note judgement(String task, long round) {
    return Stage.note(task, round).setJudgement(Judgement.newBuilder().addWeights(1)).build();
  }
}

package io.fedstream.cli;

import static io.fedstream.proto.RoundStatus.State.ABORTED;
import static io.fedstream.proto.RoundStatus.State.COMPLETED;
import static io.fedstream.proto.RoundStatus.State.COMPLETING;
import static io.fedstream.proto.RoundStatus.State.CREATED;
import static io.fedstream.proto.RoundStatus.State.STARTED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.FedstreamException;
import io.fedstream.cli.render.LiveLines;
import io.fedstream.cli.render.Outlook;
import io.fedstream.cli.render.Outlooks;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.render.TaskView;
import io.fedstream.cli.render.Terminal;
import io.fedstream.proto.Cause;
import io.fedstream.proto.CauseCount;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import java.io.ByteArrayOutputStream;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.junit.jupiter.api.Test;

class WatchTest {
  private static final Instant NOW = Instant.ofEpochSecond(1_000);
  private static final TaskState ROUND_2_OPEN =
      TaskState.newBuilder()
          .setOpen(
              TaskState.OpenRound.newBuilder().setRound(2).setStart(Start.newBuilder().setGoal(10)))
          .build();

  private final List<String> notes = new ArrayList<>();
  private final Outlooks outlooks = new Outlooks(task -> ROUND_2_OPEN, notes::add);
  private final TaskView view = new TaskView("t");

  @Test
  void anOpenRoundShowsProgressTimeLeftAndRejections() {
    view.add(event(1, "completed", COMPLETED, 7).build());
    view.add(progress());

    assertThat(lines(NOW))
        .containsExactly(
            "task 't', round 2: open",
            "  [############------------------] 4 of 10 included",
            "  2 min 5 s left",
            "  13 rejected",
            "    12 NOT_FINITE",
            "     1 DUPLICATE",
            "round 1 completed: 7 included");
    assertThat(lines(NOW.plusSeconds(120))).contains("  5 s left");
    assertThat(lines(NOW.plusSeconds(126))).contains("  the deadline has passed");
  }

  @Test
  void lateAndRepeatedEventsDoNotTurnTheViewBack() {
    view.add(event(2, "closing", COMPLETING, 12).build());
    view.add(progress());
    assertThat(lines(NOW)).startsWith("task 't', round 2: closing");

    view.add(event(2, "completed", COMPLETED, 12).build());
    view.add(event(2, "closing", COMPLETING, 12).build());
    view.add(event(1, "aborted", ABORTED, 0).build());
    view.add(event(9, "status", CREATED, 0).build());
    view.add(Event.newBuilder().setRound(9).setType("refused").build());

    assertThat(lines(NOW))
        .containsExactly(
            "task 't', round 2: completed",
            "  [##############################] 12 of 10 included",
            "  0 rejected",
            "round 1 aborted: 0 included");
  }

  @Test
  void usersTextStaysPrintableAndTheViewFitsASmallTerminal() {
    TaskView odd = new TaskView("a\033[2J\nb");
    Event.Builder aborted =
        event(2, "aborted", ABORTED, 0)
            .setCode(Code.ABORTED)
            .setMessage("\033]0;x\007\r".repeat(99));
    for (int cause = 1; cause <= 14; cause++) {
      aborted.getStatusBuilder().addRejections(count(Cause.forNumber(cause), cause));
    }
    odd.add(aborted.build());

    assertThat(odd.lines(event -> Outlook.UNKNOWN))
        .startsWith("task 'a\\u001b[2J\\u000ab', round 2: aborted")
        .contains("  105 rejected", "     21 for other causes")
        .anyMatch(line -> line.contains("]0;x"))
        .hasSizeLessThan(24)
        .allMatch(line -> line.matches("[ -~]{1,80}"));
  }

  @Test
  void linesAndJsonOnlyGainTheGoalAndTheTimeLeft() {
    Outlook outlook = outlooks.of(progress(), NOW);

    assertThat(Reports.event(progress(), outlook))
        .isEqualTo(
            "t round 2 progress: 4 included, 13 rejected (DUPLICATE 1, NOT_FINITE 12); goal 10;"
                + " 2 min 5 s left");
    JsonObject json = JsonParser.parseString(Reports.json(progress(), outlook)).getAsJsonObject();
    assertThat(json.remove("goal").getAsLong()).isEqualTo(10);
    assertThat(json.remove("timeLeftMs").getAsLong()).isEqualTo(125_000);
    assertThat(json).isEqualTo(JsonParser.parseString(Reports.json(progress())));
  }

  @Test
  void aPastRoundDoesNotBorrowTheOpenOnesGoal() {
    assertThat(outlooks.of(progress().toBuilder().setRound(1).build(), NOW))
        .isEqualTo(Outlook.UNKNOWN);
  }

  @Test
  void theGoalIsAwaitedAtTheStartAndThenRemembered() {
    Iterator<TaskState> answers = List.of(TaskState.getDefaultInstance(), ROUND_2_OPEN).iterator();
    Outlooks late = new Outlooks(task -> answers.next(), notes::add);

    assertThat(late.of(event(2, "started", STARTED, 0).build(), NOW).goal()).isEqualTo(10);
    assertThat(late.of(event(2, "completed", COMPLETED, 10).build(), NOW).goal()).isEqualTo(10);
  }

  @Test
  void anUnreadableTasksTopicCostsOnlyTheGoal() {
    Outlooks denied =
        new Outlooks(
            task -> {
              throw new FedstreamException(Code.PERMISSION_DENIED, "no access");
            },
            notes::add);

    assertThat(denied.of(progress(), NOW).goal()).isZero();
    assertThat(denied.of(progress(), NOW).timeLeftInWords()).contains("2 min 5 s left");
    assertThat(notes).containsExactly("goals are left out: no access");
  }

  @Test
  void aDrawingReplacesTheLastOneUnlessItIsTheSame() {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    LiveLines screen = new LiveLines(Terminal.redirected(out, out));
    screen.draw(List.of("a", "b"));
    out.reset();

    screen.draw(List.of("a", "b"));
    screen.draw(List.of("c"));

    assertThat(out.toString(UTF_8)).isEqualTo("\033[?7l\033[2A\r\033[2Kc\n\033[J\033[?7h");
  }

  private List<String> lines(Instant now) {
    return view.lines(event -> outlooks.of(event, now));
  }

  private static Event progress() {
    Event.Builder event = event(2, "progress", STARTED, 4);
    event
        .getStatusBuilder()
        .setDeadlineMs(NOW.plusSeconds(125).toEpochMilli())
        .addRejections(count(Cause.DUPLICATE, 1))
        .addRejections(count(Cause.NOT_FINITE, 12));
    return event.build();
  }

  private static Event.Builder event(long round, String type, RoundStatus.State state, int in) {
    return Event.newBuilder()
        .setTask("t")
        .setRound(round)
        .setType(type)
        .setStatus(RoundStatus.newBuilder().setState(state).setNumInputsAggregatedAndIncluded(in));
  }

  private static CauseCount count(Cause cause, long count) {
    return CauseCount.newBuilder().setCause(cause).setCount(count).build();
  }
}

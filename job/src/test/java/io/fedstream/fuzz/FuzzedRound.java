package io.fedstream.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Event;
import io.fedstream.proto.Start;
import io.fedstream.round.harness.Outputs;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.util.List;

/** The whole protocol in memory. Whatever is written to it, a round that starts must end. */
final class FuzzedRound {
  private static final long STATE_BYTES = 1 << 20;

  final Rig rig = new Rig(1);
  private Event answer;

  FuzzedRound() {
    this(FormatVersion.CURRENT);
  }

  FuzzedRound(int version) {
    rig.submit(version, limits -> limits.setStateBytes(STATE_BYTES));
  }

  /** Returns whether the round is open. */
  boolean start(Start.Builder start) {
    Command command = Command.newBuilder().setTask(Rig.TASK).setRound(1).setStart(start).build();
    return command(command.toByteArray(), List.of());
  }

  /** Returns whether it opened a round. */
  boolean command(byte[] value, List<LogRecord.Header> headers) {
    LogRecord command = write(value, headers);
    rig.run();
    answer = rig.out().answer(command).orElse(Event.getDefaultInstance());
    return answer.getType().equals(EventTypes.STARTED);
  }

  void finish() {
    Command.Builder complete =
        Command.newBuilder()
            .setTask(answer.getTask())
            .setRound(answer.getRound())
            .setComplete(Complete.newBuilder().setLast(true));
    write(complete.build().toByteArray(), List.of());
    rig.run();
    assertThat(new Outputs(rig.broker(), answer.getTask()).ending(answer.getRound())).isPresent();
    rig.assertNoRoundIsHeld();
  }

  private LogRecord write(byte[] value, List<LogRecord.Header> headers) {
    return rig.broker().append(Topic.COMMANDS, 0, null, value, headers);
  }
}

package io.fedstream.client.rounds;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.wire.Ids;

/** Names a round, also in messages. */
public record RoundId(String task, long number) {
  public RoundId {
    Ids.check("the task name", task);
    if (number < 0) {
      throw FedstreamException.invalid("a round's number is 0 or more, unlike " + number);
    }
  }

  @Override
  public String toString() {
    return "round " + number + " of task " + Text.quote(task);
  }
}

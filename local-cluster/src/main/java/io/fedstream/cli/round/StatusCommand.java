package io.fedstream.cli.round;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.render.StudyLines;
import io.fedstream.cli.render.WaitingLines;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.Receipts;
import io.fedstream.wire.TaskStates;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "status",
    description = "Show a round's state and counters, what it is waiting for, and its study.")
final class StatusCommand extends RoundAction {
  @Option(names = "--json", description = "Print the status as JSON.")
  boolean json;

  @Option(names = "--client", paramLabel = "ID", description = "Show only this client's verdict.")
  @Nullable String client;

  @Override
  void actOn(Coordinator coordinator, Round round) {
    if (client != null) {
      showVerdict(round, client);
      return;
    }
    Event event = report(round);
    RoundStatus status = event.getStatus();
    List<String> transactions = OpenTransactions.of(connection());
    TaskState state = coordinator.state(task);
    if (json) {
      JsonObject both = JsonParser.parseString(Reports.json(status)).getAsJsonObject();
      if (state.hasStudy()) {
        both.add("study", JsonParser.parseString(Reports.json(state.getStudy())));
      }
      TaskStates.finish(state)
          .ifPresent(finish -> both.add("finish", JsonParser.parseString(Reports.json(finish))));
      if (event.hasReport()) {
        both.add("report", JsonParser.parseString(Reports.json(event.getReport())));
      }
      if (!transactions.isEmpty()) {
        both.add("openTransactions", new Gson().toJsonTree(transactions));
      }
      terminal.print(both.toString());
      return;
    }
    terminal.print(round + " " + Reports.state(status) + ": " + Reports.counters(status));
    WaitingLines.of(event, Instant.now()).forEach(line -> terminal.print("  " + line));
    StudyLines.of(state).forEach(line -> terminal.print("  " + line));
    transactions.forEach(line -> terminal.print("  " + line));
  }

  /** A lane that is stuck during a checkpoint holds up the others' answers too. */
  private Event report(Round round) {
    try {
      return round.report();
    } catch (FedstreamException e) {
      if (e.code() != Code.DEADLINE_EXCEEDED) {
        throw e;
      }
      FedstreamException explained = OpenTransactions.explain(connection(), e);
      if (OpenTransactions.areNamedIn(explained)) {
        throw explained;
      }
      throw new FedstreamException(
          e.code(),
          e.getMessage()
              + ", so it is down or no lane has come that far; fedstream watch shows what it last"
              + " said",
          e);
    }
  }

  private void showVerdict(Round round, String id) {
    String who = "client " + Text.quote(id);
    Receipt verdict =
        round
            .verdict(id)
            .orElseThrow(
                () -> new FedstreamException(Code.NOT_FOUND, round + " has no receipt for " + who));
    if (json) {
      terminal.print(Reports.json(verdict));
    } else if (verdict.getAccepted()) {
      terminal.print(who + " was accepted in " + round);
    } else {
      terminal.print(who + " does not count in " + round + ", " + Receipts.rejection(verdict));
    }
  }
}

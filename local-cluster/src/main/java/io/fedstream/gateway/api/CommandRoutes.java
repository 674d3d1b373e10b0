package io.fedstream.gateway.api;

import io.fedstream.Text;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.rounds.Commands;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Ids;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.WrittenJson;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletionException;
import java.util.stream.Stream;

/** Passes a coordinator's commands to the job, and keeps them to its task. */
public final class CommandRoutes {
  private static final Duration FOR_ANSWER = Duration.ofSeconds(30);

  /** As it is written, with white space and with tensors that are not packed. */
  private static final int MAX_JSON_BYTES = 8 << 20;

  private static final int SMALL_BYTES = 64 << 10;

  private final KafkaTransport kafka;
  private final ModelFiles models;
  private final Path folder;
  private final Object parsing = new Object();

  public CommandRoutes(KafkaTransport kafka, ModelFiles models, Path folder) {
    this.folder = folder;
    this.kafka = kafka;
    this.models = models;
  }

  public List<Route> routes() {
    return List.of(
        new Route(
            "POST",
            "tasks/{task}/commands",
            Route.COORDINATOR,
            call -> call.occupying(() -> ask(call)).now()));
  }

  private Reply ask(Call call) {
    Duration patience = call.patience(FOR_ANSWER);
    Event answer =
        kafka
            .commands()
            .exchange(read(call), patience)
            .orElseThrow(
                () ->
                    new Problem(
                        504,
                        Code.DEADLINE_EXCEEDED,
                        new Deadline(patience).missed(Commands.UNANSWERED).getMessage()));
    if (answer.getType().equals(EventTypes.REFUSED)) {
      throw new Problem(
              Problem.statusOf(answer.getCode()),
              answer.getCode(),
              Text.printable(answer.getMessage()))
          .withFieldsOf(answer);
    }
    return Reply.json(answer);
  }

  private Command.Builder read(Call call) {
    Command.Builder command = parse(call);
    if (!command.getTask().isEmpty()) {
      call.requireTask(command.getTask());
    }
    if (!command.getCommandId().isEmpty()) {
      Ids.check("the commandId", command.getCommandId());
    }
    command.setTask(call.task());
    if (command.hasStart()) {
      requireOwn(call, "base", command.getStart().getBase());
      requireOwn(call, "state", command.getStart().getState());
    }
    int size = command.build().getSerializedSize();
    if (size > PackedTensors.MAX_COMMAND_BYTES) {
      throw Problem.tooLarge(
          "the command takes "
              + size
              + " bytes, and the limit is "
              + PackedTensors.MAX_COMMAND_BYTES);
    }
    return command;
  }

  /** One at a time, since a Start of many tensors is large until it is packed. */
  private Command.Builder parse(Call call) {
    try (Spool spool =
        call.length() >= 0 && call.length() <= SMALL_BYTES
            ? Spool.onHeap()
            : Spool.inFolder(folder)) {
      Bytes json = call.body("the command", MAX_JSON_BYTES).readInto(spool);
      synchronized (parsing) {
        Command.Builder command =
            WrittenJson.read(WrittenJson.text(json.toArray()), Command.newBuilder());
        return command.hasStart()
            ? command.setStart(PackedTensors.pack(PackedTensors.unpack(command.getStart())))
            : command;
      }
    }
  }

  /** The job finds a model by its digest alone, whichever task has it. */
  private void requireOwn(Call call, String field, String named) {
    String sha256 = named.strip().toLowerCase(Locale.ROOT);
    if (sha256.isEmpty() || sha256.equals("none")) {
      return;
    }
    if (!sha256.matches("[0-9a-f]{64}")) {
      throw Problem.malformed(
          "the "
              + field
              + " must be a SHA-256 of 64 hex digits, or none, unlike "
              + Text.quote(named));
    }
    TaskState task = kafka.state(call.task());
    if (Stream.of(task.getNewestResult(), task.getNewestState())
        .anyMatch(own -> own.getResult().getSha256().equals(sha256))) {
      return;
    }
    try {
      models.named(task, sha256).join();
    } catch (CompletionException e) {
      // The same whether or not another task has it.
      throw e.getCause() instanceof Problem problem && problem.status() == 404
          ? Problem.forbidden(
              "the "
                  + field
                  + " "
                  + sha256
                  + " is no model of task "
                  + Text.quote(call.task())
                  + ": upload it first")
          : e;
    }
  }
}

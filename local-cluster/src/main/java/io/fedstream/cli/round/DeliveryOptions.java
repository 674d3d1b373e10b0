package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.render.Terminal;
import io.fedstream.cli.render.TransferBar;
import io.fedstream.client.Connection;
import io.fedstream.client.Sender;
import io.fedstream.client.SigningKey;
import io.fedstream.client.Update;
import io.fedstream.proto.Code;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.wire.Receipts;
import io.fedstream.wire.TaskStates;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** How {@code send} and {@code score} sign, wait for the receipt, and print it. */
final class DeliveryOptions {
  private static final String NOT_STARTED =
      "the round has not started, and will judge it if it starts within ten minutes";

  // How long to listen for a receipt that may well not come.
  private static final Duration BRIEFLY = Duration.ofSeconds(2);

  @Option(
      names = "--key",
      paramLabel = "FILE",
      description = "Sign with this private key, from keygen.")
  @Nullable Path key;

  @Option(
      names = "--policy",
      paramLabel = "FILE",
      description = "Mask it, under this policy of a secure task. Needs --key.")
  @Nullable Path policy;

  @Option(names = "--no-wait", description = "Return once Kafka has it.")
  boolean noWait;

  @Option(names = "--json", description = "Print the receipt as JSON.")
  boolean json;

  /** Under a policy the key tells who sends. */
  Optional<String> clientByPolicy() {
    if (policy == null) {
      return Optional.empty();
    }
    if (key == null) {
      throw FedstreamException.invalid("--policy needs the site's --key");
    }
    return Optional.of(SigningKey.read(key).siteIn(SecurePolicy.read(policy)));
  }

  /** Empty if a receipt is due. {@code round} is empty for an asynchronous task's current one. */
  static Optional<String> reasonForNoReceipt(TaskState state, OptionalLong round) {
    long number = round.orElse(state.getOpen().getRound());
    if (state.hasOpen() && state.getOpen().getRound() == number) {
      return RoundSpec.sendsAllReceipts(state.getOpen().getStart())
          ? Optional.empty()
          : Optional.of("the round sends receipts only for rejections");
    }
    boolean past =
        round.isEmpty()
            || state.getOpen().getRound() > number
            || TaskStates.lastEnded(state) >= number;
    return past ? Optional.empty() : Optional.of(NOT_STARTED);
  }

  /** {@code kind} names what is sent, in messages. */
  void deliver(
      Terminal terminal,
      Connection connection,
      Update plain,
      String kind,
      Supplier<Optional<String>> reasonForNoReceipt) {
    Update update = key == null ? plain : plain.signedBy(SigningKey.read(key));
    try (Sender sender =
            new Sender(
                policy == null ? connection : connection.withPolicy(policy), terminal::note);
        TransferBar bar = terminal.bar("sending")) {
      if (noWait) {
        sender.send(update, bar);
        sender.flush();
        terminal.note("sent");
        return;
      }
      // A masked update waits for its round.
      Optional<String> silence =
          reasonForNoReceipt.get().filter(why -> policy == null || !why.equals(NOT_STARTED));
      Optional<Receipt> receipt =
          silence.isPresent()
              ? sender.offer(update, bar, BRIEFLY)
              : sender.deliver(update, bar, connection.timeout());
      if (receipt.isPresent()) {
        report(terminal, receipt.get(), kind);
      } else if (silence.isPresent()) {
        terminal.note("sent; " + silence.get());
      } else {
        throw new FedstreamException(
            Code.DEADLINE_EXCEEDED,
            "Kafka has the " + kind + ", but the job sent no receipt before the timeout");
      }
    }
  }

  private void report(Terminal terminal, Receipt receipt, String kind) {
    if (json) {
      terminal.print(Reports.json(receipt));
    }
    String subject = "the " + kind + " of client " + Text.quote(receipt.getClient());
    if (!receipt.getAccepted()) {
      throw new FedstreamException(
          receipt.getCode(), subject + " was rejected, " + Receipts.rejection(receipt));
    }
    if (!receipt.getMessage().isEmpty()) {
      terminal.note("warning: " + Text.printable(receipt.getMessage()));
    }
    if (!json) {
      terminal.print(subject + " was accepted");
    }
  }
}

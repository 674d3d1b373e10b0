package io.fedstream.client.rounds;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import java.util.List;
import java.util.Optional;

/** Finds out what became of one client's update in one round. Its score has no part in that. */
public record Verdicts(Transport transport, RoundId round, String client) {
  /** Final. Receipts fill in only what the manifest does not list. */
  public Optional<Receipt> ended(Manifest manifest) {
    Receipt.Builder receipt =
        Receipt.newBuilder().setTask(round.task()).setRound(round.number()).setClient(client);
    if (manifest.getCode() != Code.OK) {
      String why = "the round aborted: " + manifest.getMessage();
      return Optional.of(receipt.setCode(manifest.getCode()).setMessage(why).build());
    }
    return manifest.getMembersList().stream()
        .filter(member -> member.getClient().equals(client))
        .findFirst()
        .map(
            member ->
                receipt
                    .setAccepted(true)
                    .setClosesClient(true)
                    .setPosition(member.getPosition())
                    .build())
        .or(() -> mostTelling(manifest.getRejectedList().stream().filter(this::isMine).toList()))
        .or(() -> mostTelling(receipts().stream().filter(r -> !r.getAccepted()).toList()));
  }

  /** Provisional, as receipts are. */
  public Optional<Receipt> open() {
    return mostTelling(receipts());
  }

  /** The receipt that closed the client, or else the last. */
  public static Optional<Receipt> mostTelling(List<Receipt> receipts) {
    return receipts.stream()
        .filter(receipt -> receipt.getClosesClient() && receipt.getCause() != Cause.NO_UPDATE)
        .findFirst()
        .or(() -> receipts.stream().reduce((earlier, later) -> later));
  }

  private List<Receipt> receipts() {
    return transport.receipts(round, client).stream().filter(r -> !r.getScore()).toList();
  }

  private boolean isMine(Receipt receipt) {
    return !receipt.getScore()
        && receipt.getClient().equals(client)
        && receipt.getTask().equals(round.task())
        && receipt.hasRound()
        && receipt.getRound() == round.number();
  }
}

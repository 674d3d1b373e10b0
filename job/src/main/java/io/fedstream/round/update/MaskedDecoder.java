package io.fedstream.round.update;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.Addend;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.Start;
import io.fedstream.proto.Ticket;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.secure.MaskedTensor;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Sha256;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Judges the records of a secure round: the sites' masked updates and scores, and the holders'
 * offers and answers. Nobody relies on it for privacy. It keeps out what would spoil the sum.
 */
public final class MaskedDecoder {
  private final SecureMessages messages;
  private final RosterCheck sites;
  private final RosterCheck holders;
  private final long[] bytesByOutput;
  private final boolean takesValues;

  /** Each party's last good header. It saves a check for every chunk. */
  private final Map<String, String> verified = new HashMap<>();

  MaskedDecoder(SecurePolicy policy, Marker opening, RoundSpec spec, RosterCheck sites) {
    Start start = opening.getCommand().getStart();
    this.messages = SecureMessages.of(policy, opening.getRound(), start);
    this.sites = sites;
    this.holders =
        new RosterCheck(
            Roster.of(Start.newBuilder().addAllRoster(policy.content().getHoldersList()).build()),
            /* namesSuspects= */ true);
    this.bytesByOutput =
        MaskedTensor.allOf(start).stream()
            .mapToLong(tensor -> tensor.words() * Long.BYTES)
            .toArray();
    this.takesValues = !spec.takesOnlyScores();
  }

  /** Tells a holder from a site of the same name. */
  public static String party(String client, boolean isHolder) {
    return (isHolder ? "holder/" : "site/") + client;
  }

  /** Of a record that {@link #authenticate} has let by. */
  public static SecureMessage messageOf(Declared declared) {
    return SecureMessages.unverified(SecureMessages.ofHeader(declared.getSecure()));
  }

  @Nullable Rejection authenticate(LaneInput.Update record) {
    Declared declared = record.declared();
    boolean isHolders = SecureMessages.isHolders(declared.getSecure());
    Rejection refusal = (isHolders ? holders : sites).refusal(record);
    if (refusal != null) {
      return refusal;
    }
    if (declared.getSecure().isEmpty()) {
      return new Rejection(
          Cause.NOT_MASKED,
          Code.FAILED_PRECONDITION,
          "the round is secure, so the site needs the policy to mask what it sends");
    }
    if (declared.hasWeight() || !declared.getMetrics().isEmpty()) {
      return Rejection.invalid(
          Cause.BAD_HEADER, "in a secure round, weight and metrics travel only in the tally");
    }
    try {
      String party = party(record.client(), isHolders);
      if (!declared.getSecure().equals(verified.get(party))) {
        messages.verified(SecureMessages.ofHeader(declared.getSecure()));
      }
      checkSuits(messageOf(declared), record);
      verified.put(party, declared.getSecure());
      return null;
    } catch (FedstreamException e) {
      return Rejection.invalid(Cause.BAD_TICKET, e.getMessage());
    }
  }

  UpdateDecoder.Valid decode(Bytes values, Declared declared) throws Rejection {
    SecureMessage message = messageOf(declared);
    boolean adds =
        takesValues && (message.hasTicket() || message.getAnswer().getUpdatesTallyCount() > 0);
    long expected = adds ? Arrays.stream(bytesByOutput).sum() : 0;
    if (values.size() != expected) {
      throw Rejection.invalid(
          Cause.WRONG_SHAPE,
          "the masked values have " + values.size() + " bytes, but the round takes " + expected);
    }
    Bytes[] contents = new Bytes[adds ? bytesByOutput.length : 0];
    long position = 0;
    for (int i = 0; i < contents.length; i++) {
      contents[i] = values.slice(position, bytesByOutput[i]);
      position += bytesByOutput[i];
    }
    double[] ones = new double[contents.length];
    Arrays.fill(ones, 1);
    return new UpdateDecoder.Valid(
        Addend.plain(contents, ones),
        new double[] {adds ? 1 : 0},
        IntStream.range(0, contents.length).toArray(),
        statementOf(declared),
        "",
        /* outlastsRelease= */ true);
  }

  static Statement statementOf(Declared declared) {
    return new Statement(
        1,
        0,
        UpdateDetails.newBuilder().setSecure(SecureMessages.ofHeader(declared.getSecure())).build(),
        "");
  }

  private static void checkSuits(SecureMessage message, LaneInput.Update record) {
    Declared declared = record.declared();
    Ticket ticket = message.getTicket();
    String values =
        message.hasOffer()
            ? Sha256.of(new byte[0])
            : message.hasTicket() ? ticket.getValues() : message.getAnswer().getValues();
    if (!message.getClient().equals(record.client())
        || !values.equals(declared.getSha256())
        || ticket.getScore() != declared.getIsScore()
        || !ticket.getBase().equals(declared.getBase())
        || (message.hasTicket() && ticket.getBase().isEmpty())) {
      throw FedstreamException.invalid(
          "the secure header is for another client, sha256, type or base than the record has");
    }
  }
}

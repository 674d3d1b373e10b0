package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Answer;
import io.fedstream.proto.Participant;
import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.SignedMessage;
import io.fedstream.proto.Start;
import io.fedstream.proto.Ticket;
import io.fedstream.tensor.Limits;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Keys;
import java.security.PrivateKey;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/**
 * Signs and checks the messages of one round.
 *
 * @param start the digest of its Start
 */
public record SecureMessages(SecurePolicy policy, long round, String start) {
  public static final int MAX_HEADER_BYTES = 4_096;

  private static final ByteString PURPOSE = ByteString.copyFromUtf8("fedstream-secure-1");

  public static SecureMessages of(SecurePolicy policy, long round, Start start) {
    return new SecureMessages(policy, round, Digests.ofStart(start));
  }

  public SignedMessage sign(SecureMessage.Builder kind, String client, PrivateKey key) {
    return signed(
        kind.setPolicy(policy.digest()).setRound(round).setStart(start).setClient(client).build(),
        key);
  }

  public static SignedMessage signed(SecureMessage message, PrivateKey key) {
    ByteString bytes = message.toByteString();
    return SignedMessage.newBuilder()
        .setMessage(bytes)
        .setSignature(ByteString.copyFrom(Keys.sign(key, PURPOSE.concat(bytes).toByteArray())))
        .build();
  }

  /** Throws unless a party of the policy has signed it for this round, and it is well formed. */
  public SecureMessage verified(SignedMessage signed) {
    SecureMessage message = unverified(signed);
    String subject =
        "the "
            + message.getKindCase().name().toLowerCase(Locale.ROOT)
            + " of "
            + Text.quote(message.getClient());
    Participant author =
        policy
            .authorOf(message)
            .orElseThrow(
                () -> invalid(subject + " is from nobody whom the policy gives that part"));
    if (!Keys.verifies(
        Keys.publicKey(author.getPublicKey()),
        signed.getSignature().toByteArray(),
        PURPOSE.concat(signed.getMessage()).toByteArray())) {
      throw invalid(subject + " is not signed with the policy's key");
    }
    if (!message.getPolicy().equals(policy.digest())) {
      throw invalid(subject + " is for another policy");
    }
    if (message.getRound() != round) {
      throw invalid(subject + " is for round " + message.getRound());
    }
    if (!message.getStart().equals(start)) {
      throw invalid(subject + " is for another Start");
    }
    if (!isWellFormed(message)) {
      throw invalid(subject + " does not have the parts that the policy calls for");
    }
    return message;
  }

  public static SecureMessage unverified(SignedMessage signed) {
    SecureMessage message =
        Encoding.PROTOBUF
            .decode(signed.getMessage().toByteArray(), SecureMessage.newBuilder())
            .build();
    if (message.getKindCase() == SecureMessage.KindCase.KIND_NOT_SET) {
      throw invalid("the message is no offer, ticket or answer");
    }
    return message;
  }

  public static String header(SignedMessage signed) {
    return Base64.getUrlEncoder().withoutPadding().encodeToString(signed.toByteArray());
  }

  public static SignedMessage ofHeader(String header) {
    Limits.check("the size of the secure header", header.length(), MAX_HEADER_BYTES);
    try {
      return SignedMessage.parseFrom(Base64.getUrlDecoder().decode(header));
    } catch (IllegalArgumentException | InvalidProtocolBufferException e) {
      throw invalid("the secure header is no SignedMessage in URL-safe base64");
    }
  }

  /** Whether a header claims to hold an offer or an answer. */
  public static boolean isHolders(String header) {
    try {
      return !header.isEmpty() && !unverified(ofHeader(header)).hasTicket();
    } catch (FedstreamException unreadable) {
      return false;
    }
  }

  /** What a seal is bound to. */
  byte[] sealInfo(boolean isScore, String site, String holder) {
    return Digests.netstrings(
        List.of(
            "fedstream-seal-1",
            policy.digest(),
            round,
            isScore ? "score" : "update",
            site,
            holder));
  }

  private boolean isWellFormed(SecureMessage message) {
    int tallyWords = new Tallies(policy).words();
    Ticket ticket = message.getTicket();
    Answer answer = message.getAnswer();
    return switch (message.getKindCase()) {
      case OFFER ->
          message.getOffer().getUpdatesKey().size() == Seals.KEY_BYTES
              && message.getOffer().getScoresKey().size() == Seals.KEY_BYTES;
      case TICKET ->
          ticket.getSealsCount() == policy.content().getHoldersCount()
              && ticket.getTallyCount() == tallyWords
              && ticket.getReportsCount() == policy.content().getMetricsCount();
      case ANSWER ->
          Stream.of(answer.getUpdatesTallyCount(), answer.getScoresTallyCount())
              .allMatch(words -> words == 0 || words == tallyWords);
      case KIND_NOT_SET -> false;
    };
  }
}

package io.fedstream.round.update;

import io.fedstream.Text;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.wire.Draws;
import io.fedstream.wire.SignedHeaders;
import java.security.PublicKey;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Holds each record to the round's roster. It looks at headers only, and keeps nothing of them. */
final class RosterCheck {

  /** Faults that only the signer can cause, since they are judged on what the signature covers. */
  private static final Set<Cause> SIGNERS_OWN =
      EnumSet.of(
          Cause.MISSING_TENSOR,
          Cause.UNEXPECTED_TENSOR,
          Cause.WRONG_DTYPE,
          Cause.WRONG_SHAPE,
          Cause.NOT_FINITE,
          Cause.NOT_TIED,
          Cause.BAD_SCALE,
          Cause.BAD_INDEX,
          Cause.BAD_WEIGHT,
          Cause.CLIENT_FAILED);

  private final Roster roster;
  private final boolean namesSuspects;

  /** Each client's last good signature, with what it covered. It saves a check for every chunk. */
  private final Map<String, String> verified = new HashMap<>();

  RosterCheck(Roster roster, boolean namesSuspects) {
    this.roster = roster;
    this.namesSuspects = namesSuspects;
  }

  /** Null if the record may be judged. */
  @Nullable Rejection refusal(Update record) {
    Rejection refusal = byRoster(record);
    // That is what a record with a bad header may already have been told.
    return refusal != null && record.declared().getFault() != Cause.NO_CAUSE
        ? Rejection.ofFault(record.declared())
        : refusal;
  }

  double maxWeight(String client) {
    Roster.Entry entry = roster.entries().get(client);
    return entry == null ? Double.POSITIVE_INFINITY : entry.maxWeight();
  }

  /** Whoever copies a site's signed headers onto other bytes must not use up its turn. */
  boolean mayClose(String client, Cause cause) {
    Roster.Entry entry = roster.entries().get(client);
    return entry == null || entry.key() == null || SIGNERS_OWN.contains(cause);
  }

  private @Nullable Rejection byRoster(Update record) {
    if (roster.excluded().contains(record.client())) {
      return new Rejection(
          Cause.EXCLUDED, Code.PERMISSION_DENIED, who(record) + " is excluded from the round");
    }
    if (roster.entries().isEmpty()) {
      return null;
    }
    Roster.Entry entry = roster.entries().get(record.client());
    if (entry == null) {
      return new Rejection(
          Cause.NOT_ON_ROSTER,
          Code.PERMISSION_DENIED,
          who(record) + " is not on the round's roster");
    }
    Rejection refusal = entry.key() == null ? null : bySignature(record, entry.key());
    if (refusal == null
        && !record.declared().getIsScore()
        && !Draws.includes(roster.draw(), record.client())) {
      return new Rejection(
          Cause.NOT_SAMPLED, Code.PERMISSION_DENIED, who(record) + " was not drawn for this round");
    }
    return refusal;
  }

  private @Nullable Rejection bySignature(Update record, PublicKey key) {
    Declared declared = record.declared();
    if (declared.getFault() != Cause.NO_CAUSE
        || declared.getSignature().isEmpty()
        || declared.getSha256().isEmpty()) {
      return unsigned(
          "the roster has a key for "
              + who(record)
              + ", so each record needs a signature and a sha256");
    }
    SignedHeaders headers =
        new SignedHeaders(
            record.task(),
            declared.getIsCurrent()
                ? SignedHeaders.current(declared.getBase())
                : Long.toString(record.round()),
            record.client(),
            declared.getWeightText(),
            record.chunk().count(),
            declared.getSha256(),
            record.upload().strip(),
            declared.getFormatText(),
            declared.getBase(),
            declared.getMetrics());
    String claim = headers.digest() + declared.getSignature();
    boolean isSigned =
        declared.getIsScore()
            ? headers.isWhollySignedBy(key, declared.getSignature())
            : claim.equals(verified.get(record.client()))
                || headers.isSignedBy(key, declared.getSignature());
    if (!isSigned) {
      return unsigned(
          "the signature is not that of the roster's key for "
              + who(record)
              + " over this task, round, weight, chunk count and sha256"
              + (namesSuspects ? ", and its upload, format, base and metrics" : ""));
    }
    verified.put(record.client(), claim);
    return null;
  }

  private static Rejection unsigned(String message) {
    return new Rejection(Cause.BAD_SIGNATURE, Code.UNAUTHENTICATED, message);
  }

  private static String who(Update record) {
    return "client " + Text.quote(record.client());
  }
}

package io.fedstream.round.update;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Receipt;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Judgement;

/** Why an update does not count. It depends on the log alone, so a replay finds the same. */
public final class Rejection extends Exception {
  private static final long serialVersionUID = 1L;

  private final Cause reason;
  private final Code code;

  public Rejection(Cause reason, Code code, String message) {
    super(message, null, false, false);
    this.reason = reason;
    this.code = code;
  }

  public static Rejection invalid(Cause reason, String message) {
    return new Rejection(reason, Code.INVALID_ARGUMENT, message);
  }

  /** Of a secure round after its first cut. */
  public static Rejection closed(long round) {
    return new Rejection(
        Cause.LATE, Code.ABORTED, "round " + round + " is closed, and waits for its holders");
  }

  public static Rejection overLimit(String message) {
    return new Rejection(Cause.OVER_LIMIT, Code.RESOURCE_EXHAUSTED, message);
  }

  public static Rejection ofFault(Declared declared) {
    Code code =
        declared.getFault() == Cause.OVER_LIMIT ? Code.RESOURCE_EXHAUSTED : Code.INVALID_ARGUMENT;
    return new Rejection(declared.getFault(), code, declared.getFaultMessage());
  }

  public Cause reason() {
    return reason;
  }

  public Judgement.Builder judgement(Receipt.Builder receipt) {
    return Judgement.newBuilder().setReceipt(into(receipt));
  }

  Receipt.Builder into(Receipt.Builder receipt) {
    return receipt.setCause(reason).setCode(code).setMessage(String.valueOf(getMessage()));
  }
}

package io.fedstream.wire;

import io.fedstream.Text;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Receipt;

/** A receipt in words. */
public final class Receipts {
  private Receipts() {}

  /** As in {@code NOT_FINITE: tensor 'w' holds NaN}. */
  public static String rejection(Receipt receipt) {
    Object why = receipt.getCause() == Cause.NO_CAUSE ? receipt.getCode() : receipt.getCause();
    return why + ": " + Text.printable(receipt.getMessage());
  }
}

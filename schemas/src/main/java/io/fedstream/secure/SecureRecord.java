package io.fedstream.secure;

import io.fedstream.proto.SignedMessage;
import io.fedstream.tensor.Bytes;

/**
 * What a site or a holder sends: the value of its records, and their {@code secure} header.
 *
 * @param release frees the values, once nothing reads them any more
 */
public record SecureRecord(Bytes values, SignedMessage message, Runnable release) {

  public SecureRecord(Bytes values, SignedMessage message) {
    this(values, message, () -> {});
  }
}

package io.fedstream.format;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;

/** A Flower reply that holds an error or a failed status in place of an update. */
public final class ClientFailedException extends FedstreamException {
  private static final long serialVersionUID = 1L;

  public ClientFailedException(String what, long code, String reason) {
    super(
        Code.ABORTED,
        "the client replied with "
            + what
            + " "
            + code
            + (reason.isEmpty() ? "" : ": " + Text.printable(reason)));
  }
}

package io.fedstream.round.update;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Sweep;
import io.fedstream.wire.Sha256;
import java.nio.ByteBuffer;
import java.security.MessageDigest;

/** Compares an update with its {@code sha256} header. */
final class DigestCheck implements Sweep.Check {
  static final class Mismatch extends FedstreamException {
    private static final long serialVersionUID = 1L;

    private Mismatch(String expected, String actual) {
      super(
          Code.DATA_LOSS, "the sha256 header says " + expected + ", but the update's is " + actual);
    }
  }

  private final MessageDigest digest;
  private final String expected;

  /** Resets the digest. */
  DigestCheck(MessageDigest digest, String expected) {
    this.digest = digest;
    this.expected = expected;
    digest.reset();
  }

  @Override
  public void update(ByteBuffer run) {
    digest.update(run);
  }

  @Override
  public void verify() {
    String actual = Sha256.hex(digest);
    if (!actual.equals(expected)) {
      throw new Mismatch(expected, actual);
    }
  }
}

package io.fedstream.round.update;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Sweep;
import io.fedstream.wire.Crc32;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.zip.CRC32;

/** Compares an update with its {@code sha256} or {@code crc32} header. */
record DigestCheck(
    String header, String expected, Consumer<ByteBuffer> reader, Supplier<String> actual)
    implements Sweep.Check {
  static final class Mismatch extends FedstreamException {
    private static final long serialVersionUID = 1L;

    private Mismatch(String message) {
      super(Code.DATA_LOSS, message);
    }
  }

  /** Resets the digest. */
  static DigestCheck sha256(MessageDigest digest, String expected) {
    digest.reset();
    return new DigestCheck(Headers.SHA256, expected, digest::update, () -> Sha256.hex(digest));
  }

  static DigestCheck crc32(String expected) {
    CRC32 crc = new CRC32();
    return new DigestCheck(Headers.CRC32, expected, crc::update, () -> Crc32.hex(crc));
  }

  @Override
  public void update(ByteBuffer run) {
    reader.accept(run);
  }

  @Override
  public void verify() {
    String found = actual.get();
    if (!found.equals(expected)) {
      throw new Mismatch(
          "the " + header + " header says " + expected + ", but the update's is " + found);
    }
  }
}

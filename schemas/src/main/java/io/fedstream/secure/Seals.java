package io.fedstream.secure;

import com.google.protobuf.ByteString;
import java.security.PrivateKey;
import java.security.interfaces.EdECPrivateKey;
import java.util.HexFormat;
import java.util.Optional;
import org.bouncycastle.crypto.AsymmetricCipherKeyPair;
import org.bouncycastle.crypto.InvalidCipherTextException;
import org.bouncycastle.crypto.hpke.HPKE;
import org.bouncycastle.crypto.params.Ed25519PrivateKeyParameters;

/**
 * HPKE's base mode, by RFC 9180, with X25519, HKDF-SHA256 and AES-256-GCM. A seal is the
 * encapsulated key and then the ciphertext. Only this class needs Bouncy Castle, and the job runs
 * without it.
 */
final class Seals {
  static final int KEY_BYTES = 32;

  record Pair(ByteString publicKey, ByteString privateKey) {}

  private Seals() {}

  static Pair newPair() {
    HPKE suite = suite();
    AsymmetricCipherKeyPair pair = suite.generatePrivateKey();
    return new Pair(
        ByteString.copyFrom(suite.serializePublicKey(pair.getPublic())),
        ByteString.copyFrom(suite.serializePrivateKey(pair.getPrivate())));
  }

  /** Empty for a key that would hide nothing. */
  static Optional<ByteString> seal(ByteString publicKey, byte[] info, byte[] plain) {
    HPKE suite = suite();
    try {
      byte[][] parts =
          suite.seal(
              suite.deserializePublicKey(publicKey.toByteArray()),
              info,
              new byte[0],
              plain,
              null,
              null,
              null);
      return Optional.of(ByteString.copyFrom(parts[1]).concat(ByteString.copyFrom(parts[0])));
    } catch (InvalidCipherTextException | IllegalStateException e) {
      return Optional.empty();
    }
  }

  /** Empty if it was not sealed to that key with that info. */
  static Optional<byte[]> open(
      ByteString privateKey, byte[] info, byte[] associated, ByteString seal) {
    if (seal.size() <= KEY_BYTES) {
      return Optional.empty();
    }
    HPKE suite = suite();
    try {
      return Optional.of(
          suite.open(
              seal.substring(0, KEY_BYTES).toByteArray(),
              suite.deserializePrivateKey(privateKey.toByteArray(), null),
              info,
              associated,
              seal.substring(KEY_BYTES).toByteArray(),
              null,
              null,
              null));
    } catch (InvalidCipherTextException | IllegalStateException e) {
      return Optional.empty();
    }
  }

  /** Of a signing key, in hex. Java's own library cannot derive it. */
  static String publicKeyOf(PrivateKey signingKey) {
    byte[] secret = ((EdECPrivateKey) signingKey).getBytes().orElseThrow();
    return HexFormat.of()
        .formatHex(new Ed25519PrivateKeyParameters(secret).generatePublicKey().getEncoded());
  }

  private static HPKE suite() {
    return new HPKE(
        HPKE.mode_base, HPKE.kem_X25519_SHA256, HPKE.kdf_HKDF_SHA256, HPKE.aead_AES_GCM256);
  }
}

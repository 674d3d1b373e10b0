package io.fedstream.wire;

import io.fedstream.FedstreamException;
import io.fedstream.tensor.Bytes;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.NoSuchAlgorithmException;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.SignatureException;
import java.security.spec.PKCS8EncodedKeySpec;
import java.security.spec.X509EncodedKeySpec;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** Ed25519 keys as text. The PEM forms are OpenSSL's. */
public final class Keys {
  static final int SIGNATURE_BYTES = 64;

  private static final String ALGORITHM = "Ed25519";

  private static final int PUBLIC_BYTES = 32;

  /** What X.509 puts before such a key, by RFC 8410. */
  private static final byte[] X509_PREFIX = HexFormat.of().parseHex("302a300506032b6570032100");

  private static final Pattern ARMOUR = Pattern.compile("-----[A-Z ]+-----|[\\s\\uFEFF]");

  private Keys() {}

  public static KeyPair generate() {
    try {
      return KeyPairGenerator.getInstance(ALGORITHM).generateKeyPair();
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("Java 17 has " + ALGORITHM, e);
    }
  }

  public static byte[] sign(PrivateKey key, byte[] message) {
    try {
      Signature signer = Signature.getInstance(ALGORITHM);
      signer.initSign(key);
      signer.update(message);
      return signer.sign();
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("an Ed25519 key can sign anything", e);
    }
  }

  public static boolean verifies(PublicKey key, byte[] signature, byte[] message) {
    try {
      Signature verifier = Signature.getInstance(ALGORITHM);
      verifier.initVerify(key);
      verifier.update(message);
      // Java 17 would ignore bytes after the signature.
      return signature.length == SIGNATURE_BYTES && verifier.verify(signature);
    } catch (SignatureException malformed) {
      return false;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("the key was checked when it was read", e);
    }
  }

  public static String hex(PublicKey key) {
    return HexFormat.of()
        .formatHex(key.getEncoded(), X509_PREFIX.length, X509_PREFIX.length + PUBLIC_BYTES);
  }

  public static String pem(PrivateKey key) {
    return "-----BEGIN PRIVATE KEY-----\n"
        + Base64.getEncoder().encodeToString(key.getEncoded())
        + "\n-----END PRIVATE KEY-----\n";
  }

  /**
   * Takes the 32 bytes in hex or base64, or PEM. No message shows the text, in case it is secret.
   */
  public static PublicKey publicKey(String text) {
    if (text.contains("PRIVATE KEY")) {
      throw FedstreamException.invalid(
          "the public key is a private one, which its site must keep to itself");
    }
    byte[] given = decode(text, PUBLIC_BYTES);
    byte[] encoded =
        given.length == PUBLIC_BYTES ? Bytes.concat(List.of(X509_PREFIX, given)).toArray() : given;
    // Java's own parser fails in unchecked ways on some other encodings.
    if (encoded.length != X509_PREFIX.length + PUBLIC_BYTES
        || !Bytes.wrap(encoded).matches(0, X509_PREFIX, 0, X509_PREFIX.length)) {
      throw notAKey();
    }
    try {
      PublicKey key =
          KeyFactory.getInstance(ALGORITHM).generatePublic(new X509EncodedKeySpec(encoded));
      Signature.getInstance(ALGORITHM).initVerify(key); // Only this finds a point off the curve.
      return key;
    } catch (GeneralSecurityException e) {
      throw notAKey();
    }
  }

  private static FedstreamException notAKey() {
    return FedstreamException.invalid(
        "the public key is no Ed25519 key of 32 bytes in hex or base64, or in PEM");
  }

  /** Empty unless the text is an unencrypted PKCS #8 key in PEM. */
  public static Optional<PrivateKey> privateKey(String pem) {
    try {
      return Optional.of(
          KeyFactory.getInstance(ALGORITHM).generatePrivate(new PKCS8EncodedKeySpec(base64(pem))));
    } catch (GeneralSecurityException e) {
      return Optional.empty();
    }
  }

  /** Hex if it spells that many bytes, and else base64. Empty if it is neither. */
  static byte[] decode(String text, int bytes) {
    String bare = text.strip();
    return bare.length() == 2 * bytes && bare.chars().allMatch(HexFormat::isHexDigit)
        ? HexFormat.of().parseHex(bare)
        : base64(bare);
  }

  private static byte[] base64(String text) {
    try {
      return Base64.getDecoder()
          .decode(ARMOUR.matcher(text).replaceAll("").replace('-', '+').replace('_', '/'));
    } catch (IllegalArgumentException e) {
      return new byte[0];
    }
  }
}

package io.fedstream.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Sha256;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.List;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Keeps earlier secrets in the logged settings, encrypted under the current one. So the job can
 * read the records that they signed for as long as Kafka has them, and an operator need not keep
 * the files.
 */
record RetiredSecrets(SecretKeySpec key) {
  private static final int NONCE_BYTES = 12;
  private static final int TAG_BITS = 128;
  private static final SecureRandom RANDOM = new SecureRandom();

  static RetiredSecrets under(byte[] current) {
    String derived =
        Sha256.of(Bytes.concat(List.of("fedstream retired secrets/".getBytes(UTF_8), current)));
    return new RetiredSecrets(new SecretKeySpec(HexFormat.of().parseHex(derived), "AES"));
  }

  ByteString seal(byte[] secret) {
    byte[] nonce = new byte[NONCE_BYTES];
    RANDOM.nextBytes(nonce);
    return ByteString.copyFrom(nonce)
        .concat(ByteString.copyFrom(crypt(Cipher.ENCRYPT_MODE, nonce, secret)));
  }

  byte[] open(ByteString sealed) {
    return crypt(
        Cipher.DECRYPT_MODE,
        sealed.substring(0, NONCE_BYTES).toByteArray(),
        sealed.substring(NONCE_BYTES).toByteArray());
  }

  private byte[] crypt(int mode, byte[] nonce, byte[] input) {
    try {
      Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
      cipher.init(mode, key, new GCMParameterSpec(TAG_BITS, nonce));
      return cipher.doFinal(input);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("signed settings hold a secret that does not open", e);
    }
  }
}

package io.fedstream.secure;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.security.GeneralSecurityException;
import java.util.List;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * The sum of some seeds' AES-256-CTR streams, as little-endian words modulo 2^64. Each call takes
 * the next words: first those of the tally, and then those of the values. For one thread.
 */
final class Masks {
  static final int SEED_BYTES = 32;

  /** Stays in the processor's first cache. */
  private static final int BLOCK_WORDS = 1_024;

  private static final byte[] ZEROS = new byte[BLOCK_WORDS * Long.BYTES];

  private final List<Cipher> streams;
  private final ByteBuffer block = ByteBuffer.allocate(ZEROS.length).order(LITTLE_ENDIAN);
  private final LongBuffer blockWords = block.asLongBuffer();
  private final long[] mask = new long[BLOCK_WORDS];
  private final long[] part = new long[BLOCK_WORDS];

  Masks(List<byte[]> seeds) {
    this.streams = seeds.stream().map(Masks::streamOf).toList();
  }

  void addTo(long[] words) {
    apply(words, 0);
  }

  void subtractFrom(long[] words) {
    apply(words, -1);
  }

  /** {@code negate} is all ones or all zeros. */
  private void apply(long[] words, long negate) {
    for (int first = 0; first < words.length; first += BLOCK_WORDS) {
      int count = Math.min(BLOCK_WORDS, words.length - first);
      // The JIT vectorises only loops whose arrays share one index.
      System.arraycopy(words, first, part, 0, count);
      for (Cipher stream : streams) {
        next(stream, count);
        for (int i = 0; i < count; i++) {
          part[i] += (mask[i] ^ negate) - negate;
        }
      }
      System.arraycopy(part, 0, words, first, count);
    }
  }

  private void next(Cipher stream, int count) {
    try {
      if (stream.update(ZEROS, 0, count * Long.BYTES, block.array()) != count * Long.BYTES) {
        throw new IllegalStateException("this Java's AES-CTR holds bytes back");
      }
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("the block has room", e);
    }
    blockWords.get(0, mask, 0, count);
  }

  private static Cipher streamOf(byte[] seed) {
    try {
      Cipher cipher = Cipher.getInstance("AES/CTR/NoPadding");
      // A seed is used once, so the counter may start at 0.
      cipher.init(
          Cipher.ENCRYPT_MODE, new SecretKeySpec(seed, "AES"), new IvParameterSpec(new byte[16]));
      return cipher;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Java 17 has AES-256-CTR", e);
    }
  }
}

package io.fedstream.aggregate.privacy;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.function.DoubleUnaryOperator;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * A cryptographic stream of noise: AES-256 in counter mode. The same key gives the same samples on
 * any machine. Not thread-safe.
 *
 * <p>A floating-point sample added to a value reveals the value in its low bits. So the value is
 * first rounded to a grid, and the noise is a whole number of grid steps, drawn by rejection.
 */
public final class Noise {
  /**
   * A step is at most this many binary digits below the sensitivity, and below the noise's scale.
   */
  private static final int GRID_BITS = 36;

  /**
   * Rounding up to 2^36 values to the grid raises their L2 sensitivity by less than this factor.
   */
  public static final double ROUNDING_MARGIN = 1 + 0x1p-16;

  private static final double LN_2 = StrictMath.log(2);

  /** Bounds 2^k exp(-k^2 / 2), the ratio of the Gaussian to the proposal. */
  private static final double GAUSSIAN_ENVELOPE = 1.25;

  private static final double MAX_STEPS = 0x1p60;
  private static final byte[] ZEROS = new byte[4096];

  private final byte[] key;
  private @Nullable Cipher cipher;
  private ByteBuffer stream = ByteBuffer.allocate(0);

  private Noise(byte[] key) {
    this.key = key;
  }

  public static Noise of(byte[] secret, byte[] context) {
    return new Noise(Hashing.hmacSha256(secret).hashBytes(context).asBytes());
  }

  /** An independent stream, which depends on the label and not on what has been drawn here. */
  public Noise fork(String label) {
    return of(key, label.getBytes(UTF_8));
  }

  /** The value plus discrete Gaussian noise of this standard deviation. */
  public double addGaussian(double value, double deviation, double sensitivity) {
    double step = step(deviation, sensitivity);
    double steps = deviation / step;
    return (Math.rint(value / step)
            + sample(steps, y -> -0.5 * (y / steps) * (y / steps), GAUSSIAN_ENVELOPE))
        * step;
  }

  /** The value plus discrete Laplace noise of this scale. */
  public double addLaplace(double value, double scale, double sensitivity) {
    double step = step(scale, sensitivity);
    double steps = scale / step;
    return (Math.rint(value / step) + sample(steps * LN_2, y -> -y / steps, 1)) * step;
  }

  /** The grid's spacing: a power of two. */
  public static double step(double scale, double sensitivity) {
    double unit =
        Math.max(Math.min(scale, sensitivity), Math.scalb(scale / MAX_STEPS, GRID_BITS + 1));
    return Math.scalb(1.0, Math.getExponent(unit) - GRID_BITS);
  }

  /** Proposes from bands of one width, each half as likely as the one before. */
  private double sample(double bandWidth, DoubleUnaryOperator logDensity, double envelope) {
    long width = (long) Math.ceil(bandWidth);
    while (true) {
      int band = coinsUntilHeads();
      double magnitude = (double) band * (double) width + (double) below(width);
      double ratio = StrictMath.exp(logDensity.applyAsDouble(magnitude) + band * LN_2);
      long bits = nextLong();
      boolean isNegative = (bits & 1) != 0;
      if (fraction(bits) * envelope < ratio && !(isNegative && magnitude == 0)) {
        return isNegative ? -magnitude : magnitude;
      }
    }
  }

  private int coinsUntilHeads() {
    int tails = Long.numberOfTrailingZeros(nextLong());
    return tails < Long.SIZE ? tails : tails + coinsUntilHeads();
  }

  /** From 0, and below 1. */
  public double uniform() {
    return fraction(nextLong());
  }

  private static double fraction(long bits) {
    return (double) (bits >>> 11) * 0x1p-53;
  }

  /** A whole number from 0, below a positive bound, without bias. */
  public long below(long bound) {
    long mask = bound == 1 ? 0 : -1L >>> Long.numberOfLeadingZeros(bound - 1);
    long drawn;
    do {
      drawn = nextLong() & mask;
    } while (drawn >= bound);
    return drawn;
  }

  private long nextLong() {
    if (!stream.hasRemaining()) {
      stream = ByteBuffer.wrap(cipher().update(ZEROS));
    }
    return stream.getLong();
  }

  private Cipher cipher() {
    if (cipher == null) {
      try {
        cipher = Cipher.getInstance("AES/CTR/NoPadding");
        // Each key makes one stream, so the counter can start at 0.
        cipher.init(
            Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "AES"), new IvParameterSpec(new byte[16]));
      } catch (GeneralSecurityException e) {
        throw new IllegalStateException("every Java runtime has AES", e);
      }
    }
    return cipher;
  }
}

package io.fedstream.aggregate.kernel;

import java.nio.ByteBuffer;

/**
 * The arithmetic for one dtype. A kernel owns {@link #words} accumulators per element, in one of
 * the two arrays of a {@link Sums}; {@code at} is the index of the first.
 */
public interface Kernel {
  default int words() {
    return 1;
  }

  default boolean usesIntegers() {
    return false;
  }

  /** Readies accumulators that hold 0. */
  default void begin(Sums sums, int at, int count) {}

  /** Adds {@code factor} times each of {@code count} little-endian elements. */
  void fold(byte[] source, int offset, int count, double factor, Sums sums, int at);

  /**
   * Adds a compressed tensor's elements, if it can without expanding them. Returns whether it has.
   */
  default boolean fold(
      CompressedChange change, long first, int count, double factor, Sums sums, int at) {
    return false;
  }

  /** By default word by word, which suits only real accumulators that carry nothing over. */
  default void add(Sums total, Sums part, int at, int count) {
    int end = at + count * words();
    for (int i = at; i < end; i++) {
      total.reals[i] += part.reals[i];
    }
  }

  /** Writes each total over {@code divisor}. Returns whether any did not fit the output dtype. */
  boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out);
}

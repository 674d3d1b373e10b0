package io.fedstream.aggregate.kernel;

import java.nio.ByteBuffer;

/**
 * The arithmetic for one dtype. A kernel owns {@link #words} accumulators per element, in one of
 * the two arrays of a {@link Sums}; {@code at} is the index of the first.
 */
public interface Kernel {
  int words();

  boolean usesIntegers();

  /** Readies accumulators that hold 0. */
  default void begin(Sums sums, int at, int count) {}

  /** Adds {@code factor} times each of {@code count} little-endian elements. */
  void fold(byte[] source, int offset, int count, double factor, Sums sums, int at);

  void add(Sums total, Sums part, int at, int count);

  /** Writes each total over {@code divisor}. Returns whether any did not fit the output dtype. */
  boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out);
}

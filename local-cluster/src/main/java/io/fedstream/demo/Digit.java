package io.fedstream.demo;

/** One image of 8 by 8 pixels, from 0 for paper to 1 for ink, and the digit that it shows. */
@SuppressWarnings("ArrayRecordComponent") // Images are never changed, and equal only themselves.
record Digit(int label, float[] pixels) {
  static final int PIXELS = 64;
  static final int LABELS = 10;
}

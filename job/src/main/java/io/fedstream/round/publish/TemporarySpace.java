package io.fedstream.round.publish;

/** Makes the rounds that finish in one process take turns at the temporary folder. */
final class TemporarySpace {
  private static long taken;

  private TemporarySpace() {}

  /** A round that would be alone always gets its turn. A limit of 0 is none. */
  static synchronized boolean take(long bytes, long limit) {
    boolean fits = bytes == 0 || taken == 0 || limit == 0 || taken + bytes <= limit;
    taken += fits ? bytes : 0;
    return fits;
  }

  static synchronized void giveBack(long bytes) {
    taken -= bytes;
  }
}

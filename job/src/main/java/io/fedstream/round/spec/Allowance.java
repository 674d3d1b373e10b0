package io.fedstream.round.spec;

import io.fedstream.proto.Start;

/**
 * Divides what writers may make one lane of a round hold. A third each goes to unfinished uploads
 * and to settled clients, and the rest to metrics and listed rejections. The costs are heap bytes,
 * estimated from above. They decide who counts, so they never change.
 */
public record Allowance(long bytes) {
  private static final long UPLOAD_BYTES = 3072;
  private static final long CHUNK_BYTES = 200;
  private static final long CLIENT_BYTES = 400;
  private static final long REJECTION_BYTES = 2048;
  private static final int USUAL_DETAIL_BYTES = 512;

  /** Parsed, a message of small numbers takes this many times its encoding. */
  private static final long EXPANSION = 8;

  /** A client's own chunks may be this small. */
  private static final double SMALL_CHUNK_BYTES = 100_000;

  public static Allowance of(Start start) {
    long bytes = start.getResolved().getHeldBytes();
    return new Allowance(bytes == 0 ? Long.MAX_VALUE : bytes);
  }

  /** What lets one more client have an upload under way, and then count with a few metrics. */
  public static double ofClient(double updateBytes) {
    return 4 * ofSettled("", USUAL_DETAIL_BYTES)
        + 3 * CHUNK_BYTES * (1 + updateBytes / SMALL_CHUNK_BYTES);
  }

  public static long ofUploads(long uploads, long chunks) {
    return UPLOAD_BYTES * uploads + CHUNK_BYTES * chunks;
  }

  /** Lane and ledger each keep the id, and the ledger what the update said besides its tensors. */
  public static long ofSettled(String client, int detailBytes) {
    return CLIENT_BYTES + 4L * client.length() + EXPANSION * detailBytes;
  }

  public long forUploads() {
    return bytes / 3;
  }

  /** Metrics are dropped from here on, so that they never cost a client its place. */
  public long forClientsWithMetrics() {
    return bytes / 4;
  }

  public long forClients() {
    return bytes / 4 + bytes / 3;
  }

  /** This comes on top, in a round that gets scores. */
  public long forScores() {
    return bytes / 4;
  }

  public long listedRejections() {
    return bytes / 12 / REJECTION_BYTES;
  }
}

package io.fedstream.tensor;

import io.fedstream.FedstreamException;

/** The limits on tensors and their files. docs/limits.md lists them. */
public final class Limits {
  public static final int MAX_RANK = 64;
  public static final long MAX_ELEMENTS = 1L << 44;
  public static final int MAX_STRINGS = 1 << 24;
  public static final int MAX_TENSORS = 100_000;
  public static final int MAX_NAME_BYTES = 4096;
  public static final int MAX_HEADER_BYTES = 32 << 20;
  public static final int MAX_METADATA_KEYS = 100_000;
  public static final int MAX_INFINITE_RUNS = 1 << 20;
  public static final int MAX_ZIP_DIRECTORY_BYTES = 8 << 20;
  public static final int MAX_SLICES = 200_000;
  public static final int MAX_DECOMPRESSED_BYTES = 256 << 20;
  public static final int MAX_CONFIGURATION_BYTES = 8 << 20;
  public static final int MAX_SHARDS = 1024;
  public static final int MAX_GRAPH_NODES = 500_000;
  public static final int MAX_TEMPLATE_FILES = 10_000;
  public static final int MAX_TEMPLATE_DEPTH = 16;
  public static final long MAX_TEMPLATE_BYTES = 1L << 40;
  public static final int MAX_FINGERPRINT_BYTES = 4096;

  private Limits() {}

  /** {@code what} names the count, as in "the number of tensors". The count is unsigned. */
  public static void check(String what, long count, long limit) {
    if (Long.compareUnsigned(count, limit) > 0) {
      throw FedstreamException.invalid(
          what + " is " + Long.toUnsignedString(count) + ", and the limit is " + limit);
    }
  }

  /** For what is counted as it is read, so that the total is not known. */
  public static void checkRoom(String things, long countSoFar, long limit) {
    if (countSoFar >= limit) {
      throw FedstreamException.invalid(
          "there are at least " + (countSoFar + 1) + " " + things + ", and the limit is " + limit);
    }
  }

  public static void checkRank(int rank) {
    check("the number of dimensions", rank, MAX_RANK);
  }
}

package io.fedstream.wire;

/**
 * How large one record may be once it is decompressed, since Kafka limits only the compressed
 * batch. These numbers decide which updates count, so a change would change history.
 */
public final class Oversize {
  public static final int MAX_VALUE_BYTES = 64 << 20;

  /** Key and headers together. */
  public static final int MAX_HEAD_BYTES = 16 << 20;

  /** What each header counts for besides its name and value, since even an empty one is held. */
  public static final int BYTES_PER_HEADER = 32;

  /** A reader puts it on what it keeps of a record that is over a limit, and on no other. */
  public static final String HEADER = "fedstream-oversize";

  public static final String MESSAGE =
      "the record is too large once it is decompressed: the limits are "
          + MAX_VALUE_BYTES
          + " bytes for the value, and "
          + MAX_HEAD_BYTES
          + " for the key and headers";

  private Oversize() {}
}

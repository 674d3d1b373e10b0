package io.fedstream.wire;

/** The names of record headers. Their values are UTF-8 text. */
public final class Headers {
  public static final String TASK = "task";
  public static final String ROUND = "round";
  public static final String WEIGHT = "weight";
  public static final String METRICS = "metrics";
  public static final String BASE = "base";
  public static final String FORMAT = "format";
  public static final String CHUNK = "chunk";
  public static final String UPLOAD = "upload";
  public static final String SHA256 = "sha256";
  public static final String CRC32 = "crc32";
  public static final String SIGNATURE = "signature";
  public static final String SECURE = "secure";
  public static final String VERSION = "version";
  public static final String TYPE = "type";
  public static final String ID = "id";
  public static final String CONTENT_TYPE = "content-type";

  /** On a result that was moved within its topic: the first record's timestamp. */
  public static final String FIRST_WRITTEN = "fedstream-first-written";

  /** The {@code type} of a round's result. */
  public static final String TYPE_MODEL = "model";

  /** The {@code type} of an uploaded model. */
  public static final String TYPE_BASE = "base";

  /** The {@code type} of an optimiser's state. */
  public static final String TYPE_STATE = "state";

  /** The {@code type} of the tickets that a secure round puts to its holders. */
  public static final String TYPE_REQUEST = "request";

  /** The {@code type} of a record in the updates topic that has a score, and an empty value. */
  public static final String TYPE_SCORE = "score";

  /** The {@code round} of an update for an asynchronous task. */
  public static final String ROUND_CURRENT = "current";

  private Headers() {}
}

package io.fedstream.flower;

import java.util.OptionalLong;

/**
 * A message's address. Numeric ids are unsigned: print them with {@link Long#toUnsignedString}.
 *
 * @param replyTo the id of the message that this one answers, or empty
 * @param createdAt in Unix seconds
 * @param ttl in seconds from {@code createdAt}
 */
public record Metadata(
    long runId,
    String messageId,
    long srcNodeId,
    long dstNodeId,
    String replyTo,
    String groupId,
    double createdAt,
    double ttl,
    String messageType,
    OptionalLong srcTaskId,
    OptionalLong dstTaskId) {
  /** The node id of Flower's server, from 1.15 on. */
  public static final long SERVER_NODE_ID = 1;

  /** Without task ids. */
  public Metadata(
      long runId,
      String messageId,
      long srcNodeId,
      long dstNodeId,
      String replyTo,
      String groupId,
      double createdAt,
      double ttl,
      String messageType) {
    this(
        runId,
        messageId,
        srcNodeId,
        dstNodeId,
        replyTo,
        groupId,
        createdAt,
        ttl,
        messageType,
        OptionalLong.empty(),
        OptionalLong.empty());
  }
}

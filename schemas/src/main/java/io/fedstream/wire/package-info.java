/**
 * Topics, headers and encodings, and the reading of JSON that people write. It imports {@code
 * tensor}, and no Kafka.
 */
package io.fedstream.wire;

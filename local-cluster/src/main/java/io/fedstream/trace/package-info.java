/**
 * A bounded Flink job that records clang's inlining decisions. It has a jar of its own, and imports
 * neither {@code cli} nor Kafka.
 */
package io.fedstream.trace;

/**
 * Judges a round again, from the topics or from an archive, and writes archives. It may import
 * {@code round} and {@code kafka}, but no Flink.
 */
package io.fedstream.audit;

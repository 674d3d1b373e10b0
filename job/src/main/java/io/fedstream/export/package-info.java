/** Writes results into numbered folders, through Flink's file systems. It imports {@code round}. */
package io.fedstream.export;

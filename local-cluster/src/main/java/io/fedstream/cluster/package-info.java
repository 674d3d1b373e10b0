/** Embedded Kafka and Flink, and their data folder. It imports nothing of {@code cli}. */
package io.fedstream.cluster;

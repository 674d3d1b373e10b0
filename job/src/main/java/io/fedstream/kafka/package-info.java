/**
 * The job's dealings with Kafka: its clients, its topics, the settings that it logs, and pruning.
 * It may import {@code round} and Kafka's clients, but no Flink.
 */
package io.fedstream.kafka;

/**
 * The protocol of a round, as plain state machines: one package for each stage. None imports Flink
 * or Kafka, and each is handed its state, its clock and its way to the log.
 */
package io.fedstream.round;

/** Kafka's clients, with their settings and failures. It imports nothing of {@code rounds}. */
package io.fedstream.client.broker;

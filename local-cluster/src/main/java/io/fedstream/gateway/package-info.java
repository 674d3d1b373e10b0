/**
 * The HTTP server through which sites reach the job. It keeps nothing that Kafka does not have, and
 * imports no Flink.
 */
package io.fedstream.gateway;

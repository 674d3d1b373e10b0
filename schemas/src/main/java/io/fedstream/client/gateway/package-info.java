/** The client's side of the gateway's HTTP API. It imports no Kafka. */
package io.fedstream.client.gateway;

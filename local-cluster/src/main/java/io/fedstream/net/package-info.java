/** Ports, for the embedded cluster and the gateway. */
package io.fedstream.net;

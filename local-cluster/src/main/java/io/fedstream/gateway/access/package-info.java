/** Who may use a gateway, and how much. It imports nothing else of the gateway. */
package io.fedstream.gateway.access;

/**
 * Secure aggregation: the policy, and what sites and key holders compute. It reaches no server, and
 * imports only {@code wire} and {@code tensor}.
 */
package io.fedstream.secure;

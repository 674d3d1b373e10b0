/**
 * Commands that drive a round on a cluster: round, send, result and watch. It may import {@code
 * files} and {@code render}.
 */
package io.fedstream.cli.round;

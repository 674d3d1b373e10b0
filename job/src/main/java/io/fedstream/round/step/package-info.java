/**
 * Step: noise, the optimiser and the base, for each slice. It imports {@code shard} and {@code
 * prepare}.
 */
package io.fedstream.round.step;

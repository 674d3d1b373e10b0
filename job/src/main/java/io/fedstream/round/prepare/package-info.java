/**
 * Prepare: it hands a closed round to its shards, and finds the base and the optimiser's state. It
 * imports {@code shard}.
 */
package io.fedstream.round.prepare;

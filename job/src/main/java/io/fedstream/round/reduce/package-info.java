/**
 * Merge, Measure and Reduce: from lanes' sums or members' updates to each slice's value. They
 * import {@code shard} and {@code prepare}.
 */
package io.fedstream.round.reduce;

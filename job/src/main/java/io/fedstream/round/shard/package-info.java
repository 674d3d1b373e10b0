/**
 * How a closed round's work is divided into shards, and the machine that runs one. It imports no
 * stage after the ledger.
 */
package io.fedstream.round.shard;

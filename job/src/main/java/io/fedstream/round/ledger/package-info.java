/**
 * Ledger: a round's receipts, its closing and its verdict. It imports {@code shard}, to divide the
 * work.
 */
package io.fedstream.round.ledger;

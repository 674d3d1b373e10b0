/**
 * The stage that reads one task's markers and updates in one partition, judges them and folds them.
 * It imports {@code update}, {@code spec} and {@code machine}, and no other stage.
 */
package io.fedstream.round.lane;

/**
 * Publish: it writes each round's result, manifest and final event, in order. It imports the stages
 * before it.
 */
package io.fedstream.round.publish;

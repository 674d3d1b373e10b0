/**
 * What every stage is made of: state, notes, records and the ways to the log. It imports no stage.
 */
package io.fedstream.round.machine;

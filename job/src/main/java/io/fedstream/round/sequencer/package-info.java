/**
 * The stage that turns each command into a refusal or a marker, from the commands log alone. It
 * imports {@code spec} and {@code machine}, and no other stage.
 */
package io.fedstream.round.sequencer;

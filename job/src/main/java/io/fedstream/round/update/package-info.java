/**
 * Reads the records of the updates topic: headers, roster and signature, and then the update
 * itself. It keeps no state, and imports only {@code spec}, {@code machine} and the arithmetic.
 */
package io.fedstream.round.update;

/**
 * Export: exports with their retries, and renewal. It knows file systems only through {@code
 * Exports}.
 */
package io.fedstream.round.export;

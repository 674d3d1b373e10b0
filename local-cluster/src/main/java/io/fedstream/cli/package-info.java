/**
 * The entry point, and what all commands share. The commands are in subpackages. No other package
 * imports any of this.
 */
package io.fedstream.cli;

/** Files that are replaced whole or not at all, for {@code cli} and {@code trace}. */
package io.fedstream.output;

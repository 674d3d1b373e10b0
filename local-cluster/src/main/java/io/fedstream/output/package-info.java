/** Files that are replaced whole or not at all, and TensorFlow's framing of records in them. */
package io.fedstream.output;

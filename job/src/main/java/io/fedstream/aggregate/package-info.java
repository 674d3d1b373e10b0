/**
 * The arithmetic of a round: its plan, how it is cut into slices, and what is computed for each. It
 * and its subpackages import only tensors and messages, and know nothing of the log.
 */
package io.fedstream.aggregate;

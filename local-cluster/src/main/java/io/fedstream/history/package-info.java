/** A task's history as a table, as CSV and as TensorBoard's events. */
package io.fedstream.history;

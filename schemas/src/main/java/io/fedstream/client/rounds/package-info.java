/** Commands, task states and chunks, as the client sends and reads them through {@code broker}. */
package io.fedstream.client.rounds;

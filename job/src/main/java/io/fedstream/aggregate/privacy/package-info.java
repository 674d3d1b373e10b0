/** Noise, and the privacy that it gives. It imports nothing of the project. */
package io.fedstream.aggregate.privacy;

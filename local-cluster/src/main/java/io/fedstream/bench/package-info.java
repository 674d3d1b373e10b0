/** The measurements of {@code fedstream bench}. It imports nothing of {@code cli}. */
package io.fedstream.bench;

/**
 * Flower's replies, streamed where they lie. Of the other formats it imports only {@code numpy}.
 */
package io.fedstream.format.flower;

/**
 * The list of file formats, and what they share. Each format has a subpackage. None imports Kafka
 * or the client.
 */
package io.fedstream.format;

/**
 * Fills a SavedModel template with a result. It imports formats, and Flink only for its file
 * systems.
 */
package io.fedstream.export.savedmodel;

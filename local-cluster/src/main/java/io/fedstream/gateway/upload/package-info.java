/**
 * Writes updates to Kafka as their bytes come, and keeps track of resumable ones. It knows no
 * routes.
 */
package io.fedstream.gateway.upload;

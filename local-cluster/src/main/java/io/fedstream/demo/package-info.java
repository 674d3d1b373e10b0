/**
 * Simulated clients that train on digits. It uses the public client, and imports nothing of {@code
 * cli}.
 */
package io.fedstream.demo;

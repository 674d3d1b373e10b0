/**
 * Commands that start a cluster of their own: up, demo, bench and trace. Only this imports the
 * packages of the last three.
 */
package io.fedstream.cli.local;

/** Commands that run a gateway, and say who may use it. It may import {@code render}. */
package io.fedstream.cli.access;

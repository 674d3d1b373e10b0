/** The terminal, and messages and tensors as text. It imports no command. */
package io.fedstream.cli.render;

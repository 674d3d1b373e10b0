/** Commands for operators and auditors. It may import {@code files} and {@code render}. */
package io.fedstream.cli.admin;

/**
 * Commands on model files: aggregate, model, export and inspect. It takes a rule's options from
 * {@code round}.
 */
package io.fedstream.cli.model;

/** The rules that reduce updates, and the steps that a rule can take over. They import kernels. */
package io.fedstream.aggregate.rule;

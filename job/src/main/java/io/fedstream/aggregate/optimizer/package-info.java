/** Server optimisers: rules that have state between rounds. They import {@code rule}. */
package io.fedstream.aggregate.optimizer;

/** The loops over elements, one kernel for each kind of accumulator. They import only tensors. */
package io.fedstream.aggregate.kernel;

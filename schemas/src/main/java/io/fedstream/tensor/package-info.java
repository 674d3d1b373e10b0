/**
 * Tensors, their dtypes, and views over bytes that may exceed the heap. It imports none of the
 * other packages.
 */
package io.fedstream.tensor;

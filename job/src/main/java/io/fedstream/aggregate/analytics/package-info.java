/**
 * Group-bys and quantiles over the columns that clients send. They import tensors, FCP's intrinsics
 * and {@code privacy}.
 */
package io.fedstream.aggregate.analytics;

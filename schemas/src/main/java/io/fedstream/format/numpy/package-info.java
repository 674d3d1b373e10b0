/** NumPy's .npy and .npz. It imports no other format. */
package io.fedstream.format.numpy;

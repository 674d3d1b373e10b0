/** TensorFlow's V1 checkpoints and V2 bundles. It imports no other format. */
package io.fedstream.format.tensorflow;

/**
 * The files of {@code torch.save}. They hold a pickle, so only the command line reads them: this is
 * none of the job's formats, and is not in its jar.
 */
package io.fedstream.format.torch;

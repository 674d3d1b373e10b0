package io.fedstream.format;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.fedstream.format.numpy.NpzFormat;
import io.fedstream.format.tensorflow.V1Format;
import io.fedstream.tensor.Bytes;
import java.util.Optional;

/** Files that people mistake for a checkpoint, and what to do with each. */
final class ForeignFiles {
  private static final int HEAD_BYTES = 512;

  // Old manifests hold these words, and a replay must repeat them.
  private static final String FROM_TORCH =
      "convert its state dict in Python with safetensors.torch.save_file(torch.load(path,"
          + " weights_only=True), 'model.safetensors')";
  private static final String FROM_NUMPY =
      "save its arrays in Python with safetensors.numpy.save_file(arrays, 'model.safetensors')";

  private ForeignFiles() {}

  /** Completes "the file is ...". */
  static Optional<String> describe(Bytes file) {
    String head =
        new String(file.slice(0, Math.min(file.size(), HEAD_BYTES)).toArray(), ISO_8859_1);
    Optional<String> zipped = NpzFormat.firstName(file);
    if (zipped.isPresent()) {
      return zipped.map(ForeignFiles::zip);
    }
    if (head.startsWith("\200\2")
        || head.startsWith("\200\3")
        || head.startsWith("\200\4")
        || head.startsWith("\200\5")) {
      return Optional.of("a Python pickle, such as a legacy PyTorch .pt file; " + FROM_TORCH);
    }
    if (head.startsWith("version https://git-lfs.")) {
      return Optional.of("a Git LFS pointer; fetch the real file with 'git lfs pull'");
    }
    if (head.startsWith("\211HDF")) {
      return Optional.of("HDF5, such as Keras weights; " + FROM_NUMPY);
    }

    if (head.startsWith("\37\213")) {
      return Optional.of("compressed with gzip; unpack it first");
    }
    if (V1Format.isV2Index(file)) {
      return Optional.of(
          "the .index of a TensorFlow V2 checkpoint; load that with tf.train.load_checkpoint, and"
              + " write a V1 checkpoint with tf.raw_ops.Save");
    }
    return Optional.empty();
  }

  private static String zip(String firstEntry) {

    if (firstEntry.endsWith(".pkl")) {
      return "a PyTorch .pt file; " + FROM_TORCH;
    }
    return "a zip archive; unpack it or, if it is a PyTorch .pt file, " + FROM_TORCH;
  }
}

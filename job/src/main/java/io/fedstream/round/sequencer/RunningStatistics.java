package io.fedstream.round.sequencer;

import io.fedstream.proto.TensorDeclaration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Recognises by their names the tensors that a normalisation layer measures and does not train. An
 * optimiser's step would overshoot them, and can make a variance negative.
 */
final class RunningStatistics {
  /** What Keras, TensorFlow's checkpoints and Flax NNX put after a variable's own name. */
  private static final Pattern SUFFIX =
      Pattern.compile("(:\\d+|/\\.ATTRIBUTES/VARIABLE_VALUE|[./](raw_)?value)$");

  /** PyTorch's and Keras's names, Flax's collection, and Haiku's averages. */
  private static final Pattern STATISTIC =
      Pattern.compile(
          "(^|[./_])(running|moving)_(mean|var|variance|std|stddev)$"
              + "|(^|[./])(batch_stats|mean_ema|var_ema)[./]"
              + "|batch_normalization(_\\d+)?/vars/[23]$");

  /** Flax NNX and Keras's Normalization use the bare words, which count only as a pair. */
  private static final Pattern BARE = Pattern.compile("(?<=^|[./])(mean|var|variance)$");

  private static final Pattern VARIANCE =
      Pattern.compile(
          "(^|[./_])(?<!log_)(var|variance|std|stddev)$"
              + "|(^|[./])var_ema[./]"
              + "|batch_normalization(_\\d+)?/vars/3$");

  private RunningStatistics() {}

  /** Fills in {@code buffer} and {@code variance}, where they are true and not given. */
  static void mark(List<TensorDeclaration.Builder> tensors) {
    Set<String> names = new HashSet<>();
    tensors.forEach(tensor -> names.add(stem(tensor)));
    for (TensorDeclaration.Builder tensor : tensors) {
      String name = stem(tensor);
      if (!tensor.hasBuffer() && (STATISTIC.matcher(name).find() || isOfPair(name, names))) {
        tensor.setBuffer(true);
      }
      if (!tensor.hasVariance() && tensor.getBuffer() && VARIANCE.matcher(name).find()) {
        tensor.setVariance(true);
      }
    }
  }

  private static boolean isOfPair(String name, Set<String> names) {
    Matcher word = BARE.matcher(name);
    if (!word.find()) {
      return false;
    }
    String layer = name.substring(0, word.start());
    return names.contains(layer + "mean")
        && (names.contains(layer + "var") || names.contains(layer + "variance"));
  }

  private static String stem(TensorDeclaration.Builder tensor) {
    return SUFFIX.matcher(tensor.getName()).replaceFirst("");
  }
}

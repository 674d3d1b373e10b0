package io.fedstream.format.tensorflow;

import io.fedstream.tensor.Tensor;
import java.util.List;
import java.util.OptionalInt;

/**
 * One logical variable of a {@link Bundle}.
 *
 * @param keys its own key, and then those of the copies that Keras 3 stores
 * @param position its place in Keras's {@code get_weights()}, if it has one
 */
public record Variable(String name, List<String> keys, Tensor value, OptionalInt position) {
  private static final String KEY_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE";

  public static String pathOf(String key) {
    return key.endsWith(KEY_SUFFIX) ? key.substring(0, key.length() - KEY_SUFFIX.length()) : key;
  }

  /** The attribute names that lead from the model to the variable. Unlike a name, it is unique. */
  public String path() {
    return pathOf(keys.get(0));
  }

  /** Its own path, and then those of its copies. */
  public List<String> paths() {
    return keys.stream().map(Variable::pathOf).toList();
  }
}

package io.fedstream.wire;

import static java.util.stream.Collectors.joining;

import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds a field by the name that a person gave it, whatever its case, dashes and underscores. */
public final class WrittenNames {
  private static final Map<Descriptor, Map<String, FieldDescriptor>> FIELDS =
      new ConcurrentHashMap<>();

  private WrittenNames() {}

  static @Nullable FieldDescriptor field(Descriptor type, String name) {
    return FIELDS.computeIfAbsent(type, WrittenNames::index).get(fold(name));
  }

  /** The field that was likely meant: one that is a few slips away, or that contains the name. */
  static Optional<String> nearest(Descriptor type, String name) {
    return nearest(type.getFields().stream().map(FieldDescriptor::getJsonName), name);
  }

  /** The same among any names. */
  public static Optional<String> nearest(Stream<String> names, String name) {
    String given = fold(name);
    return names
        .filter(known -> isNear(given, fold(known)))
        .min(Comparator.comparingInt(known -> distance(given, fold(known))));
  }

  static String all(Descriptor type) {
    return type.getFields().stream().map(FieldDescriptor::getJsonName).collect(joining(", "));
  }

  static String fold(String name) {
    return name.strip().replace("_", "").replace("-", "").toLowerCase(Locale.ROOT);
  }

  private static Map<String, FieldDescriptor> index(Descriptor type) {
    Map<String, FieldDescriptor> fields = new HashMap<>();
    type.getFields().forEach(field -> fields.put(fold(field.getName()), field));
    return fields;
  }

  private static boolean isNear(String given, String known) {
    if (given.length() > 2 * known.length()) {
      return false;
    }
    return distance(given, known) <= Math.max(1, known.length() / 3)
        || (given.length() >= 3 && known.contains(given));
  }

  /** Counts letters that are added, dropped, changed, or swapped with the next. */
  private static int distance(String a, String b) {
    int[][] edits = new int[a.length() + 1][b.length() + 1];
    for (int i = 0; i <= a.length(); i++) {
      for (int j = 0; j <= b.length(); j++) {
        if (i == 0 || j == 0) {
          edits[i][j] = i + j;
          continue;
        }
        int changed = edits[i - 1][j - 1] + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
        edits[i][j] = Math.min(changed, Math.min(edits[i - 1][j], edits[i][j - 1]) + 1);
        if (i > 1
            && j > 1
            && a.charAt(i - 1) == b.charAt(j - 2)
            && a.charAt(i - 2) == b.charAt(j - 1)) {
          edits[i][j] = Math.min(edits[i][j], edits[i - 2][j - 2] + 1);
        }
      }
    }
    return edits[a.length()][b.length()];
  }
}

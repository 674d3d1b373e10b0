package io.fedstream.cli.files;

import static java.util.stream.Collectors.toMap;

import io.fedstream.cli.render.Terminal;
import io.fedstream.client.Starts;
import io.fedstream.format.NamedTensors;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.wire.PackedTensors;
import java.util.HashMap;
import java.util.Map;

/** Moves ties, masks and metadata between Starts and models. */
public final class Declarations {
  private Declarations() {}

  /** From the name of each tied copy to that of its original. */
  public static Map<String, String> ties(Start start) {
    return PackedTensors.unpack(start).getTensorsList().stream()
        .filter(tensor -> !tensor.getSameAs().isEmpty())
        .collect(
            toMap(
                TensorDeclaration::getName, TensorDeclaration::getSameAs, (first, again) -> first));
  }

  /** Adds what an earlier Start says of the same tensors, and no file can: ties and buffers. */
  public static void inherit(Start.Builder start, Start earlier) {
    tie(start, ties(earlier));
    Map<String, TensorDeclaration> known = byName(PackedTensors.unpack(earlier).toBuilder());
    for (TensorDeclaration.Builder tensor : start.getTensorsBuilderList()) {
      TensorDeclaration before =
          known.getOrDefault(tensor.getName(), TensorDeclaration.getDefaultInstance());
      if (before.hasBuffer() && !tensor.hasBuffer()) {
        tensor.setBuffer(before.getBuffer());
      }
      if (before.hasVariance() && !tensor.hasVariance()) {
        tensor.setVariance(before.getVariance());
      }
    }
  }

  /** Declares those of the ties whose tensors the Start declares alike. */
  private static void tie(Start.Builder start, Map<String, String> ties) {
    Map<String, TensorDeclaration> declared = byName(start);
    for (TensorDeclaration.Builder copy : start.getTensorsBuilderList()) {
      TensorDeclaration first = declared.get(ties.get(copy.getName()));
      if (first != null
          && first.getSameAs().isEmpty()
          && copy.getSameAs().isEmpty()
          && first.getDtype().equals(copy.getDtype())
          && first.getShapeList().equals(copy.getShapeList())) {
        copy.setSameAs(first.getName());
      }
    }
  }

  /** Adds the base's masks and ties to tensors that were declared by other means. */
  public static void complete(Start.Builder start, NamedTensors base) {
    Map<String, TensorDeclaration> found = byName(Starts.like(base));
    for (TensorDeclaration.Builder tensor : start.getTensorsBuilderList()) {
      TensorDeclaration same = found.get(tensor.getName());
      if (same != null
          && tensor.getInfinitiesCount() == 0
          && same.getShapeList().equals(tensor.getShapeList())) {
        tensor.addAllInfinities(same.getInfinitiesList());
      }
    }
    tie(start, base.ties());
  }

  /** As much of the metadata as a Start has room for. It says so if that is not all. */
  public static Map<String, String> fitting(Map<String, String> metadata, Terminal terminal) {
    Map<String, String> kept = Starts.fitting(metadata);
    if (kept.size() < metadata.size()) {
      terminal.note(
          "the metadata is too long for a Start, so the result keeps "
              + kept.size()
              + " of its "
              + metadata.size()
              + " entries");
    }
    return kept;
  }

  private static Map<String, TensorDeclaration> byName(Start.Builder start) {
    Map<String, TensorDeclaration> declared = new HashMap<>();
    start.getTensorsList().forEach(tensor -> declared.put(tensor.getName(), tensor));
    return declared;
  }
}

package io.fedstream.format.tensorflow;

import static java.util.stream.Collectors.groupingBy;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.tensorflow.ObjectGraph.Stored;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;

/**
 * Lists the logical variables of a {@link Bundle}. Keras 3.15 stores each weight a second time, as
 * a twin that nothing links to the first. Python predicts from the first, and servers from the
 * twin.
 */
public final class Variables {
  private static final String TWIN_PREFIX = "_all_variables/";
  private static final String SEED_STATE = "seed_generator_state";

  private record Content(TensorSpec spec, int checksum) {}

  private final Bundle bundle;
  private final ObjectGraph graph;
  private final List<Stored> listed;
  private final Map<TensorSpec, List<Stored>> listedBySpec;
  private final Map<Content, List<Stored>> listedByContent;

  private Variables(Bundle bundle) {
    this.bundle = bundle;
    graph = new ObjectGraph(bundle.tensor(ObjectGraph.KEY));
    listed = graph.listed();
    listedBySpec = listed.stream().collect(groupingBy(this::spec));
    listedByContent = listed.stream().collect(groupingBy(this::content));
  }

  public static boolean hasObjectGraph(Bundle bundle) {
    return bundle.tensors().containsKey(ObjectGraph.KEY);
  }

  /** In the order of the object graph. Without one, each tensor is a variable named by its key. */
  public static List<Variable> of(Bundle bundle) {
    if (hasObjectGraph(bundle)) {
      return new Variables(bundle).list();
    }
    return bundle.tensors().keySet().stream()
        .map(key -> new Variable(key, List.of(key), bundle.tensor(key), OptionalInt.empty()))
        .toList();
  }

  private List<Variable> list() {
    Map<Stored, Integer> positions = new HashMap<>();
    for (Stored member : listed) {
      if (!("/" + member.name()).endsWith("/" + SEED_STATE)) {
        positions.put(member, positions.size());
      }
    }
    List<Variable> variables = new ArrayList<>();
    keysByVariable()
        .forEach(
            (stored, keys) -> {
              Integer position = positions.get(stored);
              variables.add(
                  new Variable(
                      stored.name(),
                      List.copyOf(keys),
                      bundle.tensor(stored.key()),
                      position == null ? OptionalInt.empty() : OptionalInt.of(position)));
            });
    return List.copyOf(variables);
  }

  private Map<Stored, List<String>> keysByVariable() {
    Set<Stored> members = new HashSet<>(listed);
    Set<String> seen = new HashSet<>(List.of(ObjectGraph.KEY));
    Map<Stored, List<String>> keys = new LinkedHashMap<>();
    for (Stored stored : graph.variables()) {
      if (!seen.add(stored.key())) {
        throw ObjectGraph.damaged("it uses the key " + Text.quote(stored.key()) + " twice");
      }
      boolean mayBeTwin = stored.key().startsWith(TWIN_PREFIX) && !members.contains(stored);
      Stored first = mayBeTwin ? firstCopyOf(stored).orElse(stored) : stored;
      List<String> copies = keys.computeIfAbsent(first, unused -> new ArrayList<>());
      copies.add(first.equals(stored) ? 0 : copies.size(), stored.key());
    }
    return keys;
  }

  private Optional<Stored> firstCopyOf(Stored twin) {
    List<Stored> namesakes = listedBySpec.getOrDefault(spec(twin), List.of());
    if (namesakes.size() <= 1) {
      return namesakes.stream().findFirst();
    }
    List<Stored> alike = listedByContent.getOrDefault(content(twin), List.of());
    if (alike.size() > 1) {
      throw FedstreamException.invalid(
          String.format(
              "the model is ambiguous, as %s could be the second copy of %s or of %s, which share"
                  + " the name %s and their values; give the layers unique names",
              path(twin), path(alike.get(0)), path(alike.get(1)), Text.quote(twin.name())));
    }
    return alike.stream()
        .filter(first -> bundle.tensor(first.key()).equals(bundle.tensor(twin.key())))
        .findFirst();
  }

  private TensorSpec spec(Stored stored) {
    return bundle.tensor(stored.key()).spec(stored.name());
  }

  private Content content(Stored stored) {
    return new Content(spec(stored), bundle.entry(stored.key()).checksum());
  }

  private static String path(Stored stored) {
    return Text.quote(Variable.pathOf(stored.key()));
  }
}

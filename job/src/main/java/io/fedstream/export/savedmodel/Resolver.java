package io.fedstream.export.savedmodel;

import static java.util.stream.Collectors.joining;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.tensorflow.Variable;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Finds the variable that each of a round's tensors belongs in. */
final class Resolver {
  private static final int MAX_LISTED = 8;

  private final List<Variable> variables;
  private final List<Variable> positioned;
  private final Map<String, Variable> byKeyOrPath = new HashMap<>();
  private final Map<String, List<Variable>> byName = new HashMap<>();

  Resolver(List<Variable> variables) {
    this.variables = variables;
    positioned =
        variables.stream()
            .filter(variable -> variable.position().isPresent())
            .sorted(Comparator.comparingInt(variable -> variable.position().getAsInt()))
            .toList();
    for (Variable variable : variables) {
      byName.computeIfAbsent(variable.name(), unused -> new ArrayList<>()).add(variable);
      for (String key : variable.keys()) {
        byKeyOrPath.put(key, variable);
        byKeyOrPath.put(Variable.pathOf(key), variable);
      }
    }
  }

  /** The tensor for each key of each variable that gets one. */
  Map<String, TensorSpec> resolve(
      List<TensorSpec> tensors, Matching matching, Map<String, String> renames) {
    Map<String, TensorSpec> named = index(tensors, renames);
    Optional<List<TensorSpec>> numbered = inNumericOrder(named);
    Map<String, TensorSpec> byKey = new LinkedHashMap<>();
    if (matching == Matching.POSITION
        || (matching == Matching.AUTO && numbered.isPresent() && renames.isEmpty())) {
      checkPositional(tensors.size(), renames);
      List<TensorSpec> ordered = numbered.orElse(tensors);
      for (int position = 0; position < ordered.size(); position++) {
        assign(ordered.get(position), positioned.get(position), byKey);
      }
    } else {
      for (TensorSpec tensor : tensors) {
        assign(tensor, find(renames.getOrDefault(tensor.name(), tensor.name())), byKey);
      }
    }
    return byKey;
  }

  /** The weights that have none of these keys. */
  List<String> untouched(Set<String> keys) {
    return weights().filter(each -> !keys.contains(each.keys().get(0))).map(this::label).toList();
  }

  /** Positions tell weights from the state of optimizers and metrics. Without them, all count. */
  private Stream<Variable> weights() {
    return (positioned.isEmpty() ? variables : positioned).stream();
  }

  private static Map<String, TensorSpec> index(
      List<TensorSpec> tensors, Map<String, String> renames) {
    if (tensors.isEmpty()) {
      throw FedstreamException.invalid("there are no tensors to put in the template");
    }
    Map<String, TensorSpec> named = new HashMap<>();
    for (TensorSpec tensor : tensors) {
      if (named.put(tensor.name(), tensor) != null) {
        throw FedstreamException.invalid("two tensors are named " + Text.quote(tensor.name()));
      }
    }
    for (String renamed : new TreeSet<>(renames.keySet())) {
      if (!named.containsKey(renamed)) {
        throw FedstreamException.invalid(
            "there is no tensor " + Text.quote(renamed) + " to rename");
      }
    }
    return named;
  }

  private static Optional<List<TensorSpec>> inNumericOrder(Map<String, TensorSpec> named) {
    return Stream.of("", "arr_")
        .map(prefix -> IntStream.range(0, named.size()).mapToObj(i -> prefix + i).toList())
        .filter(names -> named.keySet().containsAll(names))
        .findFirst()
        .map(names -> names.stream().map(named::get).toList());
  }

  private void checkPositional(int count, Map<String, String> renames) {
    if (!renames.isEmpty()) {
      throw FedstreamException.invalid("tensors that are matched by position cannot be renamed");
    }
    if (positioned.isEmpty()) {
      throw FedstreamException.invalid(
          "the template has no positions, so name or rename the tensors after its variables: "
              + list(weights().map(this::label)));
    }
    if (positioned.size() != count) {
      throw FedstreamException.invalid(
          String.format(
              "matching by position needs one tensor for each of the template's %s weights, and got"
                  + " %s",
              positioned.size(), count));
    }
  }

  private Variable find(String reference) {
    String wanted =
        reference.endsWith(":0") ? reference.substring(0, reference.length() - 2) : reference;
    Variable exact = byKeyOrPath.get(wanted);
    if (exact != null) {
      return exact;
    }
    List<Variable> namesakes = byName.getOrDefault(wanted, List.of());
    if (namesakes.isEmpty()) {
      throw FedstreamException.invalid(
          String.format(
              "the template has no variable %s; it has %s",
              Text.quote(reference), list(weights().map(this::label))));
    }
    if (namesakes.size() > 1) {
      throw FedstreamException.invalid(
          String.format(
              "%s of the template's variables are named %s, so use one of their paths: %s",
              namesakes.size(), Text.quote(wanted), list(namesakes.stream().map(Variable::path))));
    }
    return namesakes.get(0);
  }

  private void assign(TensorSpec tensor, Variable variable, Map<String, TensorSpec> byKey) {
    if (!variable.value().spec(tensor.name()).equals(tensor)) {
      throw FedstreamException.invalid(
          String.format(
              "the tensor %s is %s %s, but the template's variable %s is %s",
              Text.quote(tensor.name()),
              tensor.dtype(),
              tensor.shape(),
              Text.quote(label(variable)),
              variable.value()));
    }
    for (String key : variable.keys()) {
      TensorSpec rival = byKey.put(key, tensor);
      if (rival != null) {
        throw FedstreamException.invalid(
            String.format(
                "the tensors %s and %s both match the template's variable %s",
                Text.quote(rival.name()), Text.quote(tensor.name()), Text.quote(label(variable))));
      }
    }
  }

  /** A reference that finds the variable: its name if that does, or else its path. */
  private String label(Variable variable) {
    String name = variable.name();
    boolean isUnique =
        !name.isEmpty()
            && byName.getOrDefault(name, List.of()).size() == 1
            && !byKeyOrPath.containsKey(name);
    return isUnique ? name : variable.path();
  }

  private static String list(Stream<String> names) {
    List<String> all = names.toList();
    String first = all.stream().limit(MAX_LISTED).map(Text::quote).collect(joining(", "));
    if (all.size() > MAX_LISTED) {
      return first + " and " + (all.size() - MAX_LISTED) + " more";
    }
    return all.isEmpty() ? "none" : first;
  }
}

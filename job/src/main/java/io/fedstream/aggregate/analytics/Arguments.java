package io.fedstream.aggregate.analytics;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.fcp.Intrinsic;
import io.fedstream.fcp.Parameter;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** An intrinsic's parameters, by name. Each is taken once, so that a misspelt one is noticed. */
final class Arguments {
  static final String MIN_CONTRIBUTORS = "min_contributors_to_group";

  private final Map<String, Tensor> left = new LinkedHashMap<>();
  private final List<Tensor> surplus = new ArrayList<>();

  /** Unnamed parameters get these names, in order. */
  Arguments(List<Parameter> parameters, String... positions) {
    long unnamed = parameters.stream().filter(each -> each.name().isEmpty()).count();
    if (unnamed > 0 && unnamed < parameters.size()) {
      throw invalid("its parameters must be all named or all unnamed");
    }
    for (int i = 0; i < parameters.size(); i++) {
      Parameter parameter = parameters.get(i);
      if (unnamed > 0 && i >= positions.length) {
        surplus.add(parameter.value());
      } else if (left.put(unnamed > 0 ? positions[i] : parameter.name(), parameter.value())
          != null) {
        throw invalid("it has two parameters named " + Text.quote(parameter.name()));
      }
    }
  }

  /** For an intrinsic whose parameters go by position, whatever their names. */
  static Arguments positional(Intrinsic intrinsic, String... positions) {
    if (intrinsic.parameters().size() != positions.length) {
      throw invalid(
          String.format(
              "%s takes the parameters %s, but has %s",
              intrinsic.uri(), List.of(positions), intrinsic.parameters().size()));
    }
    return new Arguments(
        intrinsic.parameters().stream().map(each -> new Parameter("", each.value())).toList(),
        positions);
  }

  boolean has(String name) {
    return left.containsKey(name);
  }

  /** The parameter of this name or, if they are unnamed, the next one without a position. */
  Tensor take(String name) {
    Tensor value = left.remove(name);
    if (value != null) {
      return value;
    }
    if (surplus.isEmpty()) {
      throw invalid("it lacks the parameter " + Text.quote(name));
    }
    return surplus.remove(0);
  }

  double number(String name) {
    Tensor value = take(name);
    if (value.dtype() == DType.STRING || value.shape().elements() != 1) {
      throw invalid(name + " must be one number, but is " + value);
    }
    return value.doubleAt(0);
  }

  long count(String name) {
    double value = number(name);
    if (!(value >= 1 && value == Math.rint(value))) {
      throw invalid(name + " must be a whole number above 0, but is " + value);
    }
    return (long) value;
  }

  /** 0 if there is none. */
  long minContributors() {
    return has(MIN_CONTRIBUTORS) ? count(MIN_CONTRIBUTORS) : 0;
  }

  void checkAllTaken() {
    if (!left.isEmpty()) {
      throw invalid("it takes no parameter " + Text.quote(left.keySet().iterator().next()));
    }
    if (!surplus.isEmpty()) {
      throw invalid("it has " + surplus.size() + " unnamed parameter(s) too many");
    }
  }
}

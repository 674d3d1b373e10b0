package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.aggregate.kernel.FloatViews;
import io.fedstream.aggregate.kernel.Infinities;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * The tensors that updates and the result hold, where they differ from those that rules work on.
 * Rules see a tied tensor once, a complex one as pairs of floats, and zeros for declared
 * infinities.
 *
 * @param inputs every declared tensor, in order
 * @param results the same, in the dtypes of the result
 * @param ties by a tensor's name, the names of those that are tied to it
 * @param infinities by name, of the tensors that have any
 */
public record Declarations(
    List<TensorSpec> inputs,
    List<TensorSpec> results,
    Map<String, List<String>> ties,
    Map<String, Infinities> infinities) {

  /** Throws a {@link FedstreamException} that names what is wrong. */
  static Declarations of(Start start, UnaryOperator<DType> widen) {
    List<TensorSpec> inputs = new ArrayList<>();
    Map<String, Infinities> infinities = new HashMap<>();
    for (TensorDeclaration declared : start.getTensorsList()) {
      String subject = "tensor " + Text.quote(declared.getName());
      TensorSpec spec = RoundSpec.about(subject, () -> spec(declared));
      inputs.add(spec);
      if (declared.getInfinitiesCount() > 0) {
        infinities.put(spec.name(), RoundSpec.about(subject, () -> infinities(declared, spec)));
      }
    }
    return new Declarations(
        inputs,
        inputs.stream()
            .map(spec -> new TensorSpec(spec.name(), widened(spec.dtype(), widen), spec.shape()))
            .toList(),
        ties(start.getTensorsList(), inputs),
        infinities);
  }

  /** Whether both are real floats, or both complex. */
  public static boolean differOnlyInWidth(DType a, DType b) {
    return a.real().isFloat() && b.real().isFloat() && a.isComplex() == b.isComplex();
  }

  /** The same bytes, as rules see them. */
  public static TensorSpec real(TensorSpec spec) {
    if (!spec.dtype().isComplex()) {
      return spec;
    }
    List<Long> dimensions = new ArrayList<>(spec.shape().dimensions());
    dimensions.add(2L);
    return new TensorSpec(spec.name(), spec.dtype().real(), Shape.of(dimensions));
  }

  /** The tensor's own name first, and then those of the tensors that are tied to it. */
  public List<String> namesOf(String tensor) {
    return Stream.concat(Stream.of(tensor), ties.getOrDefault(tensor, List.of()).stream()).toList();
  }

  public Infinities infinitiesOf(String tensor) {
    return infinities.getOrDefault(tensor, Infinities.NONE);
  }

  /** The result, in order, from what the rules gave. */
  public Map<String, Tensor> result(Map<String, Tensor> reduced) {
    Map<String, Tensor> byName = new HashMap<>();
    reduced.forEach(
        (name, tensor) -> {
          Infinities mask = infinitiesOf(name);
          Tensor masked =
              mask.isEmpty()
                  ? tensor
                  : Tensor.of(
                      tensor.dtype(),
                      tensor.shape(),
                      FloatViews.withInfinities(tensor.dtype(), tensor.content(), mask));
          namesOf(name).forEach(each -> byName.put(each, masked));
        });
    Map<String, Tensor> ordered = new LinkedHashMap<>();
    for (TensorSpec spec : results) {
      Tensor tensor = Objects.requireNonNull(byName.get(spec.name()));
      ordered.put(
          spec.name(),
          spec.dtype().isComplex() && !tensor.dtype().isComplex()
              ? Tensor.of(spec.dtype(), spec.shape(), tensor.content())
              : tensor);
    }
    return ordered;
  }

  private static TensorSpec spec(TensorDeclaration declared) {
    return new TensorSpec(
        declared.getName(), DType.named(declared.getDtype()), Shape.of(declared.getShapeList()));
  }

  private static DType widened(DType dtype, UnaryOperator<DType> widen) {
    boolean isWidened = dtype == DType.COMPLEX64 && widen.apply(DType.FLOAT32) == DType.FLOAT64;
    return isWidened ? DType.COMPLEX128 : widen.apply(dtype);
  }

  private static Infinities infinities(TensorDeclaration declared, TensorSpec spec) {
    if (!spec.dtype().isFloat() || spec.dtype() == DType.FLOAT8_E4M3FN) {
      throw invalid("a " + spec.dtype() + " tensor cannot declare infinities");
    }
    return Infinities.of(declared.getInfinitiesList(), spec.shape().elements());
  }

  private static Map<String, List<String>> ties(
      List<TensorDeclaration> declared, List<TensorSpec> specs) {
    Map<String, TensorSpec> untied = new HashMap<>();
    for (int i = 0; i < specs.size(); i++) {
      if (declared.get(i).getSameAs().isEmpty()) {
        untied.put(specs.get(i).name(), specs.get(i));
      }
    }
    Map<String, List<String>> ties = new HashMap<>();
    for (int i = 0; i < specs.size(); i++) {
      String source = declared.get(i).getSameAs();
      TensorSpec copy = specs.get(i);
      if (source.isEmpty()) {
        continue;
      }
      if (!new TensorSpec(source, copy.dtype(), copy.shape()).equals(untied.get(source))) {
        throw invalid(
            "tensor "
                + Text.quote(copy.name())
                + " is the same as "
                + Text.quote(source)
                + ", which must be a tensor of its dtype and shape that has no sameAs itself");
      }
      ties.computeIfAbsent(source, unused -> new ArrayList<>()).add(copy.name());
    }
    return ties;
  }
}

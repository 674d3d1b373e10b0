package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.format.Formats;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.CompressedForm;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads a Start's compression, and settles which tensors it covers. */
public final class Compressions {
  private Compressions() {}

  /** Writes the defaults into a Start that has one. {@code spec} is what it meant without them. */
  public static void resolve(Start.Builder start, RoundSpec spec) {
    if (spec.compression() instanceof CompressedForm.TopK topK) {
      start.getCompressionBuilder().getTopKBuilder().setShare(topK.share());
    }
    // Lanes add changes and whole models together, and no maximum can be taken apart again.
    Set<String> linear =
        spec.aggregation().recipe().orElseThrow().parts().stream()
            .filter(part -> !Folds.isExtreme(part.rule()))
            .map(part -> part.input().name())
            .collect(Collectors.toSet());
    for (int i = 0; i < start.getTensorsCount(); i++) {
      TensorDeclaration.Builder tensor = start.getTensorsBuilder(i);
      TensorSpec input = spec.declarations().inputs().get(i);
      tensor.setCompressed(
          (tensor.hasCompressed() ? tensor.getCompressed() : !tensor.getBuffer())
              && linear.contains(input.name())
              && input.dtype().isFloat()
              && input.dtype().size() > 1
              && input.shape().elements() > 0
              && tensor.getInfinitiesCount() == 0);
    }
  }

  /** Null if the Start has none. */
  static @Nullable CompressedForm of(Start start, Aggregation aggregation) {
    if (!start.hasCompression()) {
      return null;
    }
    CompressedForm form = CompressedForm.of(start.getCompression());
    Recipe recipe =
        aggregation
            .recipe()
            .orElseThrow(() -> invalid("a Start with an FCP configuration takes no compression"));
    if (start.hasAsync() && !start.getDeltas()) {
      throw invalid(
          "asynchronous sites train from different bases, so compression needs deltas: true");
    }
    List<TensorSpec> parts =
        recipe.parts().stream()
            .filter(Recipe.Part::isCompressed)
            .flatMap(part -> Stream.of(form.values(part.input()), form.guide(part.input())))
            .toList();
    Set<String> names =
        start.getTensorsList().stream().map(TensorDeclaration::getName).collect(Collectors.toSet());
    for (TensorSpec part : parts) {
      if (names.contains(part.name())) {
        throw invalid(
            "a compressed update needs the name "
                + Text.quote(part.name())
                + ", which a tensor has");
      }
    }
    return RoundSpec.about(
        "a compressed update",
        () -> {
          Formats.SAFETENSORS.checkWritable(parts);
          return form;
        });
  }
}

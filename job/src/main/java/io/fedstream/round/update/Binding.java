package io.fedstream.round.update;

import static java.util.Objects.requireNonNull;

import io.fedstream.Text;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.kernel.CompressedChange;
import io.fedstream.format.Format;
import io.fedstream.format.Layout;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.spec.Declarations;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.CompressedForm;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A layout that suits a round, and where each of the round's inputs is in it. Tensors are matched
 * by name, never by position.
 *
 * @param tensorsOfInput by input: its index in the layout, and then those of its tied copies. Of a
 *     compressed input, that of its values.
 * @param guideOfInput by input: the index of its scales or indices, or -1 if it is not compressed
 * @param form null if the update is plain
 * @param placeByOutput the rank of each output's content in the order of the file
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Binding(
    Format format,
    Layout layout,
    @Nullable CompressedForm form,
    int[][] tensorsOfInput,
    int[] guideOfInput,
    int[] inputsInFileOrder,
    int[] placeByOutput) {

  static Binding of(Format format, Layout layout, RoundSpec spec) throws Rejection {
    Map<String, Integer> unclaimed = new LinkedHashMap<>();
    for (int i = 0; i < layout.tensors().size(); i++) {
      spec.checkReadable(layout.tensors().get(i));
      unclaimed.putIfAbsent(layout.tensors().get(i).name(), i);
    }
    Map<String, TensorSpec> declared = new HashMap<>();
    spec.declarations().inputs().forEach(tensor -> declared.put(tensor.name(), tensor));
    int[][] tensorsOfInput = new int[spec.plan().inputs().size()][];
    int[] guideOfInput = new int[tensorsOfInput.length];
    Arrays.fill(guideOfInput, -1);
    CompressedForm form = formOf(unclaimed.keySet(), spec);
    for (int i = 0; i < tensorsOfInput.length; i++) {
      TensorSpec wanted = requireNonNull(declared.get(spec.plan().inputs().get(i).name()));
      if (form != null && spec.aggregation().recipe().orElseThrow().parts().get(i).isCompressed()) {
        tensorsOfInput[i] = new int[] {claimPart(form.values(wanted), layout, unclaimed)};
        guideOfInput[i] = claimPart(form.guide(wanted), layout, unclaimed);
        continue;
      }
      tensorsOfInput[i] =
          spec.declarations().namesOf(wanted.name()).stream()
              .map(unclaimed::remove)
              .filter(Objects::nonNull)
              .mapToInt(Integer::intValue)
              .toArray();
      if (tensorsOfInput[i].length == 0) {
        unclaimed.keySet().removeAll(declared.keySet());
        throw missing(wanted, spec.resolved().getNamesSuspects() ? unclaimed.keySet() : Set.of());
      }
      for (int index : tensorsOfInput[i]) {
        checkSpec(layout.tensors().get(index), wanted, spec.resolved().getConvertsFloats());
      }
    }
    if (!spec.isFcp() && !unclaimed.isEmpty()) {
      String extra = Text.quote(unclaimed.keySet().iterator().next());
      throw Rejection.invalid(Cause.UNEXPECTED_TENSOR, "the round has no tensor " + extra);
    }
    int[] inFileOrder = inFileOrder(layout, tensorsOfInput);
    return new Binding(
        format,
        layout,
        form,
        tensorsOfInput,
        guideOfInput,
        inFileOrder,
        placeByOutput(inFileOrder, spec.plan()));
  }

  /** Null unless the input is compressed. */
  @Nullable CompressedChange change(int input, TensorSpec wanted, Bytes update) {
    return form == null || guideOfInput[input] < 0
        ? null
        : CompressedChange.of(
            form,
            wanted.shape().elements(),
            content(input, update),
            layout.content(guideOfInput[input], update));
  }

  /** An input as the file has it. */
  Tensor tensor(int input, Bytes update) {
    TensorSpec found = Declarations.real(layout.tensors().get(tensorsOfInput[input][0]));
    return Tensor.of(found.dtype(), found.shape(), content(input, update));
  }

  DType dtype(int input) {
    return layout.tensors().get(tensorsOfInput[input][0]).dtype().real();
  }

  Bytes content(int input, Bytes update) {
    return layout.content(tensorsOfInput[input][0], update);
  }

  void checkTies(int input, Bytes update) throws Rejection {
    int[] tensors = tensorsOfInput[input];
    for (int i = 1; i < tensors.length; i++) {
      TensorSpec copy = layout.tensors().get(tensors[i]);
      TensorSpec first = layout.tensors().get(tensors[0]);
      if (copy.dtype() != first.dtype()
          || !layout.content(tensors[i], update).equals(content(input, update))) {
        throw Rejection.invalid(
            Cause.NOT_TIED,
            name(copy) + " differs from " + Text.quote(first.name()) + ", and the round ties them");
      }
    }
  }

  static String name(TensorSpec tensor) {
    return "tensor " + Text.quote(tensor.name());
  }

  /** An update with any part of a compressed tensor must have them all. */
  private static @Nullable CompressedForm formOf(Set<String> names, RoundSpec spec) {
    CompressedForm form = spec.compression();
    boolean hasPart =
        form != null
            && spec.aggregation().recipe().orElseThrow().parts().stream()
                .filter(Recipe.Part::isCompressed)
                .flatMap(part -> Stream.of(form.values(part.input()), form.guide(part.input())))
                .anyMatch(part -> names.contains(part.name()));
    return hasPart ? form : null;
  }

  private static int claimPart(TensorSpec part, Layout layout, Map<String, Integer> unclaimed)
      throws Rejection {
    Integer index = unclaimed.remove(part.name());
    if (index == null) {
      throw missing(part, Set.of());
    }
    checkSpec(layout.tensors().get(index), part, /* convertsFloats= */ false);
    return index;
  }

  private static Rejection missing(TensorSpec wanted, Set<String> others) {
    String hint =
        others.stream()
            .filter(other -> isNear(other, wanted.name()))
            .min(
                Comparator.comparingInt(other -> Math.abs(other.length() - wanted.name().length())))
            .map(near -> ", but the update has " + Text.quote(near) + ": rename it")
            .orElse("");
    return new Rejection(Cause.MISSING_TENSOR, Code.NOT_FOUND, name(wanted) + " is missing" + hint);
  }

  /** Wrappers and adapters add parts to a name, as in {@code _orig_mod.fc.default.weight}. */
  private static boolean isNear(String found, String wanted) {
    List<String> a = parts(found);
    List<String> b = parts(wanted);
    List<String> shorter = a.size() < b.size() ? a : b;
    int matched = 0;
    for (String part : a.size() < b.size() ? b : a) {
      matched += matched < shorter.size() && part.equals(shorter.get(matched)) ? 1 : 0;
    }
    return matched > 0 && matched == shorter.size();
  }

  private static List<String> parts(String name) {
    return List.of(name.strip().toLowerCase(Locale.ROOT).split("[./:]", -1));
  }

  private static void checkSpec(TensorSpec found, TensorSpec wanted, boolean convertsFloats)
      throws Rejection {
    boolean converts =
        convertsFloats && Declarations.differOnlyInWidth(found.dtype(), wanted.dtype());
    if (found.dtype() != wanted.dtype() && !converts) {
      throw Rejection.invalid(
          Cause.WRONG_DTYPE,
          name(found) + " is " + found.dtype() + ", but the round takes " + wanted.dtype());
    }
    if (!found.shape().equals(wanted.shape())) {
      throw Rejection.invalid(
          Cause.WRONG_SHAPE,
          name(found) + " has shape " + found.shape() + ", but the round takes " + wanted.shape());
    }
  }

  private static int[] inFileOrder(Layout layout, int[][] tensorsOfInput) {
    long[] positions =
        Arrays.stream(tensorsOfInput).mapToLong(tensors -> layout.position(tensors[0])).toArray();
    return IntStream.range(0, positions.length)
        .boxed()
        .sorted(Comparator.comparingLong(input -> positions[input]))
        .mapToInt(Integer::intValue)
        .toArray();
  }

  private static int[] placeByOutput(int[] inputsInFileOrder, Plan plan) {
    int[] placeByInput = new int[inputsInFileOrder.length];
    for (int place = 0; place < placeByInput.length; place++) {
      placeByInput[inputsInFileOrder[place]] = place;
    }
    return plan.outputs().stream().mapToInt(output -> placeByInput[output.input()]).toArray();
  }
}

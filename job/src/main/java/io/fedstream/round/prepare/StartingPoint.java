package io.fedstream.round.prepare;

import static java.util.Objects.requireNonNull;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.FinalStep;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.kernel.FloatViews;
import io.fedstream.aggregate.kernel.Infinities;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.round.proto.ModelFile;
import io.fedstream.round.shard.Shard;
import io.fedstream.round.spec.Declarations;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Sweep;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The tensors that a round starts from, as its rule sees them. They are read as they are used. */
public record StartingPoint(Shard shard) {
  /**
   * By name. Empty if the round starts from zeros, as is the state. A file of up to {@code
   * keptBytes} is read only once.
   */
  public Map<String, Tensor> base(long keptBytes) {
    return shard.work().hasBase()
        ? collect(baseIn(reopen(shard.work().getBase(), keptBytes)))
        : Map.of();
  }

  public Map<String, Tensor> state() {
    return shard.work().hasState()
        ? collect(stateIn(reopen(shard.work().getState(), 0)))
        : Map.of();
  }

  Map<String, Tensor> read(Bytes file) {
    Map<String, Tensor> tensors = Formats.detect(file).read(file);
    tensors.forEach((name, tensor) -> shard.spec().checkReadable(tensor.spec(name)));
    return tensors;
  }

  /** Its iterator throws when it comes to a tensor that does not suit, as does the next one's. */
  Stream<Map.Entry<String, Tensor>> baseIn(Map<String, Tensor> file) {
    Declarations declared = shard.spec().declarations();
    Recipe recipe = shard.recipe();
    return recipe.parts().stream()
        .filter(part -> part.isFloat() || recipe.deltas() || part.isKept())
        .map(Recipe.Part::input)
        .map(
            wanted ->
                checked(
                    declared.namesOf(wanted.name()).stream()
                        .map(file::get)
                        .filter(Objects::nonNull)
                        .findFirst()
                        .orElseThrow(() -> unfit("it lacks tensor " + Text.quote(wanted.name()))),
                    wanted,
                    declared.infinitiesOf(wanted.name())));
  }

  /** A slot that the last optimiser did not have starts at 0. */
  Stream<Map.Entry<String, Tensor>> stateIn(Map<String, Tensor> file) {
    List<TensorSpec> present =
        FinalStep.stateSpecs(shard.recipe()).stream()
            .filter(wanted -> file.containsKey(wanted.name()))
            .toList();
    if (present.isEmpty() && shard.spec().state().isDigest()) {
      throw unfit("it has none of the optimiser's tensors");
    }
    return present.stream()
        .map(wanted -> checked(requireNonNull(file.get(wanted.name())), wanted, Infinities.NONE));
  }

  static FedstreamException unfit(String message) {
    return new FedstreamException(Code.FAILED_PRECONDITION, message);
  }

  /** Prepare has run the checksums, and a sweep that never begins runs none. */
  private Map<String, Tensor> reopen(ModelFile file, long keptBytes) {
    return read(new Sweep(StoredModel.bytes(shard.sources().results(), file, keptBytes)).bytes());
  }

  private Map.Entry<String, Tensor> checked(
      Tensor found, TensorSpec wanted, Infinities infinities) {
    TensorSpec has = found.spec(wanted.name());
    TensorSpec real = shard.spec().resolved().getConvertsFloats() ? Declarations.real(has) : has;
    boolean suits =
        wanted.dtype().isFloat() ? real.dtype().isFloat() : real.dtype() == wanted.dtype();
    if (!suits || !real.shape().equals(wanted.shape())) {
      throw unfit(
          "tensor "
              + Text.quote(wanted.name())
              + " is "
              + found
              + ", and the round has "
              + wanted.dtype()
              + " "
              + wanted.shape());
    }
    Bytes content = FloatViews.withoutInfinities(real.dtype(), found.content(), infinities);
    return Map.entry(wanted.name(), Tensor.of(real.dtype(), real.shape(), content));
  }

  private static Map<String, Tensor> collect(Stream<Map.Entry<String, Tensor>> tensors) {
    return tensors.collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }
}

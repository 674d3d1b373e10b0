package io.fedstream.round.publish;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.FinalStep;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Work;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.aggregate.kernel.FloatViews;
import io.fedstream.aggregate.kernel.Infinities;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.round.spec.Declarations;
import io.fedstream.round.spec.ModelName;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Chunk;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiConsumer;

/** Loads the base model and the optimiser's state that a round starts from. */
final class StartingPoint {
  private final Manifest.Builder manifest;
  private final RoundSpec spec;
  private final Recipe recipe;
  private final TaskState task;
  private final ResultLog log;
  private final Spool spool;
  private final Map<String, Tensor> base = new HashMap<>();
  private final Map<String, Tensor> state = new HashMap<>();
  private Map<String, String> metadata = Map.of();

  StartingPoint(
      Manifest.Builder manifest, RoundSpec spec, TaskState task, ResultLog log, Spool spool) {
    this.manifest = manifest;
    this.spec = spec;
    this.recipe = spec.aggregation().recipe().orElseThrow();
    this.task = task;
    this.log = log;
    this.spool = spool;
  }

  /** Filled once the steps of {@link #load} have run, as is the state. */
  Map<String, Tensor> base() {
    return base;
  }

  Map<String, Tensor> state() {
    return state;
  }

  /** The base's. */
  Map<String, String> metadata() {
    return metadata;
  }

  void load(Work work) {
    if (!recipe.needsBase()) {
      return;
    }
    Optional<EndedRound> result =
        task.hasNewestResult() ? Optional.of(task.getNewestResult()) : Optional.empty();
    if (spec.base().isDefault() && result.isEmpty()) {
      throw unfit("the round starts from the previous result, and the task has none: name a base");
    }
    load(
        "base",
        spec.base(),
        result,
        work,
        (sha256, file) -> {
          manifest.setBaseSha256(sha256);
          takeBase(tensors(file));
          if (spec.resolved().getKeepsBaseMetadata()) {
            metadata = Formats.detect(file).metadata(file);
          }
        });
    if (recipe.hasState()) {
      load(
          "optimiser state",
          spec.state(),
          task.hasNewestState() ? Optional.of(task.getNewestState()) : Optional.empty(),
          work,
          (sha256, file) -> {
            manifest.setPreviousStateSha256(sha256);
            takeState(tensors(file));
          });
    }
  }

  private void load(
      String what,
      ModelName name,
      Optional<EndedRound> newest,
      Work work,
      BiConsumer<String, Bytes> receiver) {
    Optional<EndedRound> own =
        newest.filter(
            ended ->
                name.isDefault()
                    || isOfThisRun(ended)
                    || ended.getResult().getSha256().equals(name.text()));
    if (own.isEmpty() && !name.isDigest()) {
      return;
    }
    String sha256 = own.map(ended -> ended.getResult().getSha256()).orElse(name.text());
    // An upload after the close must not count, or a replay would find what the first run did not.
    ModelSearch search =
        new ModelSearch(
            log,
            sha256,
            own.filter(EndedRound::hasResultPosition)
                .map(EndedRound::getResultPosition)
                .orElse(null),
            manifest.getStartedAtMs(),
            own.isPresent() ? Long.MAX_VALUE : manifest.getClosedAtMs(),
            spool);
    String subject = "the " + what + " " + sha256;
    work.thenWhile(Chunk.BYTES, search::step);
    work.then(
        0,
        () -> {
          Bytes file =
              search
                  .found()
                  .orElseThrow(
                      () ->
                          own.isPresent()
                              ? new FedstreamException(
                                  Code.DATA_LOSS,
                                  subject
                                      + " was deleted while it was still needed: raise the results"
                                      + " topic's retention")
                              : new FedstreamException(
                                  Code.NOT_FOUND,
                                  subject
                                      + " was not in the results topic when the round closed:"
                                      + " upload it with fedstream model put"));
          try {
            receiver.accept(sha256, file);
          } catch (Spool.Failure e) {
            throw e;
          } catch (FedstreamException e) {
            throw unfit(subject + " does not suit the round: " + Text.printable(e.getMessage()));
          }
        });
  }

  /** What an asynchronous run's Start names holds only until the run has a result of its own. */
  private boolean isOfThisRun(EndedRound ended) {
    return spec.staleness() != null
        && ended.getRound() >= spec.staleness().firstRound().orElse(manifest.getRound());
  }

  private Map<String, Tensor> tensors(Bytes file) {
    Map<String, Tensor> tensors = Formats.detect(file).read(file);
    tensors.forEach((name, tensor) -> spec.checkReadable(tensor.spec(name)));
    return tensors;
  }

  private void takeBase(Map<String, Tensor> file) {
    for (Recipe.Part part : recipe.parts()) {
      TensorSpec wanted = part.input();
      if (wanted.dtype().isFloat() || recipe.deltas() || part.isKept()) {
        Tensor found =
            spec.declarations().namesOf(wanted.name()).stream()
                .map(file::get)
                .filter(Objects::nonNull)
                .findFirst()
                .orElseThrow(() -> unfit("it lacks tensor " + Text.quote(wanted.name())));
        base.put(
            wanted.name(), checked(found, wanted, spec.declarations().infinitiesOf(wanted.name())));
      }
    }
  }

  /** A slot that the last optimiser did not have starts at 0. */
  private void takeState(Map<String, Tensor> file) {
    for (TensorSpec wanted : FinalStep.stateSpecs(recipe)) {
      Tensor found = file.get(wanted.name());
      if (found != null) {
        state.put(wanted.name(), checked(found, wanted, Infinities.NONE));
      }
    }
    if (state.isEmpty() && spec.state().isDigest()) {
      throw unfit("it has none of the optimiser's tensors");
    }
  }

  private Tensor checked(Tensor found, TensorSpec wanted, Infinities infinities) {
    String name = "tensor " + Text.quote(wanted.name());
    TensorSpec has = found.spec(wanted.name());
    TensorSpec real = spec.resolved().getConvertsFloats() ? Declarations.real(has) : has;
    boolean suits =
        wanted.dtype().isFloat() ? real.dtype().isFloat() : real.dtype() == wanted.dtype();
    if (!suits || !real.shape().equals(wanted.shape())) {
      throw unfit(
          name + " is " + found + ", and the round has " + wanted.dtype() + " " + wanted.shape());
    }
    Bytes content = FloatViews.withoutInfinities(real.dtype(), found.content(), infinities);
    if (Finite.firstViolation(real.dtype(), content) >= 0) {
      throw unfit(name + " holds NaN or infinity");
    }
    return Tensor.of(real.dtype(), real.shape(), content);
  }

  private static FedstreamException unfit(String message) {
    return new FedstreamException(Code.FAILED_PRECONDITION, message);
  }
}

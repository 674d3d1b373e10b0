package io.fedstream.round.lane;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.analytics.Analysis;
import io.fedstream.aggregate.analytics.UnfitColumns;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.aggregate.kernel.FloatViews;
import io.fedstream.format.ClientFailedException;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.Layout;
import io.fedstream.format.NoInputException;
import io.fedstream.proto.Cause;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Peak;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Sweep;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Sha256;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Validates the whole of an update against one round, before any of it is added. */
final class UpdateCheck {
  /**
   * An update that may be folded. Contents and weights are indexed by the plan's outputs.
   *
   * @param placeByOutput the rank of each content in the order of the file
   */
  @SuppressWarnings("ArrayRecordComponent") // Read in the hottest loop, and never compared.
  record Valid(
      Bytes[] contents,
      double[] weightByOutput,
      double[] weights,
      int[] placeByOutput,
      Statement statement,
      Format format) {}

  /** A layout holds the bytes between tensors, so one is kept only if those are few. */
  private static final long KEPT_BYTES_PER_TENSOR = 1024;

  private static final long KEPT_BYTES = 16 << 10;

  /** Below this share of its range, no number of clients makes a sum overflow. */
  private static final double HARMLESS_SHARE = 0x1p-32;

  private final RoundSpec spec;
  private final Plan plan;
  private final double maxWeight;
  private final List<Plan.Output> summed;
  private final MessageDigest digest = Sha256.newDigest();
  private @Nullable Binding last;
  private boolean isPadded;

  UpdateCheck(RoundSpec spec, double maxWeight) {
    this.spec = spec;
    this.plan = spec.plan();
    this.maxWeight = maxWeight;
    this.summed =
        !spec.resolved().getNamesSuspects() || spec.isNoisy()
            ? List.of()
            : plan.outputs().stream()
                .filter(output -> !output.rule().needsWeight() && output.spec().dtype().isFloat())
                .toList();
  }

  /** Digest, checksums and values share one reading of the update, from front to back. */
  Valid check(Bytes update, Declared declared, double clientsMaxWeight) throws Rejection {
    if (declared.getFault() != Cause.NO_CAUSE) {
      throw Rejection.ofFault(declared);
    }
    if (declared.hasWeight()) {
      checkWeight(declared.getWeight(), clientsMaxWeight);
    }
    Sweep sweep = new Sweep(update);
    try {
      Valid valid;
      try {
        valid = check(sweep, declared, clientsMaxWeight);
      } catch (Rejection | FedstreamException e) {
        sweep.finish(); // Damage explains any other fault, and so comes first.
        throw e;
      }
      sweep.finish();
      return valid;
    } catch (DigestCheck.Mismatch e) {
      throw new Rejection(Cause.DIGEST_MISMATCH, e.code(), e.getMessage());
    } catch (Spool.Failure e) {
      throw e; // A full disk says nothing about the update, so it may not become a rejection.
    } catch (ClientFailedException e) {
      throw new Rejection(Cause.CLIENT_FAILED, e.code(), e.getMessage());
    } catch (FedstreamException e) {
      Cause cause = e instanceof NoInputException ? Cause.NO_INPUT : Cause.UNREADABLE;
      throw new Rejection(cause, e.code(), Text.printable(e.getMessage()));
    }
  }

  private Valid check(Sweep sweep, Declared declared, double clientsMaxWeight) throws Rejection {
    Bytes update = sweep.bytes();
    if (!declared.getSha256().isEmpty()) {
      update.check(new DigestCheck(digest, declared.getSha256()));
    }
    Binding binding = binding(update, declared.getFormat());
    Statement statement = Statement.of(declared, binding.layout().report(), spec);
    checkWeight(statement.weight(), spec.isFcp() ? maxWeight : clientsMaxWeight);
    sweep.begin();
    Bytes[] inputs = new Bytes[plan.inputs().size()];
    long[] violations = new long[inputs.length];
    for (int input : binding.inputsInFileOrder()) {
      inputs[input] = input(binding, input, update);
      violations[input] = Finite.firstViolation(plan.inputs().get(input).dtype(), inputs[input]);
    }
    double[] weights = weights(inputs, statement.weight(), clientsMaxWeight);
    for (int i = 0; i < inputs.length; i++) {
      if (violations[i] >= 0) {
        throw notFinite(plan.inputs().get(i), binding.tensor(i, update), violations[i]);
      }
      binding.checkTies(i, update);
    }
    if (spec.analysis() != null) {
      checkColumns(spec.analysis(), columns(binding.layout(), update));
    }
    return byOutput(inputs, weights, binding, withPeak(statement, inputs));
  }

  private Bytes input(Binding binding, int index, Bytes update) {
    TensorSpec wanted = plan.inputs().get(index);
    return FloatViews.ofUpdate(
        binding.dtype(index),
        binding.content(index, update),
        wanted.dtype(),
        spec.declarations().infinitiesOf(wanted.name()),
        spec.recipe() != null && spec.recipe().deltas());
  }

  /** So that a sum which overflows can name the client behind it. */
  private Statement withPeak(Statement statement, Bytes[] inputs) {
    Peak.Builder peak = Peak.newBuilder().setShare(HARMLESS_SHARE);
    for (Plan.Output output : summed) {
      TensorSpec tensor = plan.inputs().get(output.input());
      double value = FloatViews.peak(tensor.dtype(), inputs[output.input()]);
      double share = FloatViews.share(tensor.dtype(), value);
      if (share > peak.getShare()) {
        peak.setTensor(tensor.name()).setValue(value).setShare(share);
      }
    }
    return peak.getValue() == 0 ? statement : statement.with(peak.build());
  }

  /** Finds the tensors again in an update that has passed. */
  MemberReader.Contents reread(Bytes update, String format) throws Rejection {
    Binding binding = binding(update, format);
    Bytes[] inputs = new Bytes[plan.inputs().size()];
    Arrays.setAll(inputs, input -> input(binding, input, update));
    return new MemberReader.Contents(
        plan.outputs().stream().map(output -> inputs[output.input()]).toList(),
        columns(binding.layout(), update));
  }

  private Map<String, Tensor> columns(Layout layout, Bytes update) {
    Map<String, Tensor> columns = new HashMap<>();
    for (int i = 0; spec.analysis() != null && i < layout.tensors().size(); i++) {
      TensorSpec found = layout.tensors().get(i);
      if (spec.analysis().reads(found.name())) {
        columns.put(
            found.name(), Tensor.of(found.dtype(), found.shape(), layout.content(i, update)));
      }
    }
    return columns;
  }

  private static void checkColumns(Analysis analysis, Map<String, Tensor> columns)
      throws Rejection {
    try {
      analysis.check(columns);
    } catch (UnfitColumns e) {
      throw new Rejection(e.reason(), e.code(), e.getMessage());
    }
  }

  private Valid byOutput(Bytes[] inputs, double[] weights, Binding binding, Statement statement) {
    Bytes[] contents = new Bytes[plan.outputs().size()];
    double[] weightByOutput = new double[contents.length];
    for (int i = 0; i < contents.length; i++) {
      Plan.Output output = plan.outputs().get(i);
      contents[i] = inputs[output.input()];
      weightByOutput[i] = output.weight() == Plan.UNWEIGHTED ? 1 : weights[output.weight()];
    }
    return new Valid(
        contents, weightByOutput, weights, binding.placeByOutput(), statement, binding.format());
  }

  private Binding binding(Bytes update, String formatName) throws Rejection {
    Format format = formatName.isEmpty() ? spec.inputFormat() : Formats.named(formatName);
    if (format == null) {
      format = Formats.detect(update);
    }
    Binding binding = last;
    if (binding == null || !binding.format().equals(format) || !binding.layout().fits(update)) {
      if (binding != null) {
        binding.layout().release();
        last = null;
      }
      binding = Binding.of(format, format.layout(update, spec.declarations().inputs()), spec);
      last = binding;
      isPadded = isPadded(binding, update);
    }
    return binding;
  }

  /**
   * After each update. A writer may have padded it to where keeping its layout would cost memory.
   */
  void forgetIfPadded() {
    if (last != null && isPadded) {
      last.layout().release();
      last = null;
    }
  }

  private boolean isPadded(Binding binding, Bytes update) {
    long useful =
        Arrays.stream(binding.tensorsOfInput())
            .flatMapToInt(Arrays::stream)
            .mapToLong(
                index -> binding.layout().tensors().get(index).byteSize() + KEPT_BYTES_PER_TENSOR)
            .sum();
    return update.size() > useful + KEPT_BYTES;
  }

  private double[] weights(Bytes[] inputs, double declared, double clientsMaxWeight)
      throws Rejection {
    if (plan.weightInputs().isEmpty()) {
      return new double[] {spec.isFcp() ? 1 : declared};
    }
    double[] weights = new double[plan.weightsPerUpdate()];
    for (int i = 0; i < weights.length; i++) {
      int input = plan.weightInputs().get(i);
      TensorSpec tensor = plan.inputs().get(input);
      weights[i] =
          checkWeight(
              Tensor.of(tensor.dtype(), tensor.shape(), inputs[input]).doubleAt(0),
              clientsMaxWeight);
    }
    return weights;
  }

  private double checkWeight(double weight, double clientsMaxWeight) throws Rejection {
    String fault = null;
    if (!Double.isFinite(weight)) {
      fault = "it must be finite";
    } else if (weight < 0) {
      fault = "it must not be negative";
    } else if (weight == 0 && spec.isFcp()) {
      fault = "in a round with an FCP Configuration it must be positive";
    } else if (weight > maxWeight) {
      fault = "the limit is " + maxWeight;
    } else if (weight > clientsMaxWeight) {
      fault = "the roster allows this client at most " + clientsMaxWeight;
    }
    if (fault != null) {
      throw Rejection.invalid(Cause.BAD_WEIGHT, "the weight is " + weight + ", but " + fault);
    }
    return weight;
  }

  private Rejection notFinite(TensorSpec wanted, Tensor found, long index) {
    double value = found.doubleAt(index);
    double declared = spec.declarations().infinitiesOf(wanted.name()).at(index);
    boolean isPrivate = spec.isNoisy() && Double.isFinite(value);
    String holds =
        Binding.name(wanted) + " holds " + (isPrivate ? "a value" : value + " at element " + index);
    if (declared != 0) {
      return Rejection.invalid(Cause.NOT_FINITE, holds + ", where the round has " + declared);
    }
    return Double.isFinite(value)
        ? Rejection.invalid(
            Cause.WRONG_DTYPE, holds + ", which does not fit the round's " + wanted.dtype())
        : Rejection.invalid(Cause.NOT_FINITE, holds);
  }
}

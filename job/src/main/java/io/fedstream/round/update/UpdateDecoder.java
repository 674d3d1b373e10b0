package io.fedstream.round.update;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.Addend;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.analytics.Analysis;
import io.fedstream.aggregate.analytics.UnfitColumns;
import io.fedstream.aggregate.kernel.CompressedChange;
import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.aggregate.kernel.FloatViews;
import io.fedstream.aggregate.kernel.Infinities;
import io.fedstream.aggregate.rule.Reweighting;
import io.fedstream.format.ClientFailedException;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.Layout;
import io.fedstream.format.NoInputException;
import io.fedstream.format.RawLayout;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Peak;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.secure.SecurePolicy;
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
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Authenticates, parses and expands the updates of one round, for lanes and for a replay alike. The
 * whole of an update is validated before any of it is handed out. For one thread.
 */
public final class UpdateDecoder {
  /**
   * An update that may be folded.
   *
   * @param placeByOutput the rank of each content in the order of the file
   * @param outlastsRelease whether it may still be read after {@link #release}
   */
  @SuppressWarnings("ArrayRecordComponent") // Read in the hottest loop, and never compared.
  public record Valid(
      Addend addend,
      double[] weights,
      int[] placeByOutput,
      Statement statement,
      String format,
      boolean outlastsRelease) {}

  /**
   * Where the tensors of an accepted update lie. It holds no reference to the update's bytes, which
   * each call takes again, and it stays usable while other updates are reopened.
   */
  public final class Accepted {
    private final Binding binding;

    private Accepted(Binding binding) {
      this.binding = binding;
    }

    /** A view of one output's input, as the rules see it. What needs unpacking is unpacked once. */
    public Bytes content(int output, Bytes update) {
      return input(binding, plan.outputs().get(output).input(), unchecked(update));
    }

    /** The rank of an output's content in the order of the file. */
    public int placeInFile(int output) {
      return binding.placeByOutput()[output];
    }

    /** The tensors that the round's analysis reads, if it has one. */
    public Map<String, Tensor> columns(Bytes update) {
      return UpdateDecoder.this.columns(binding.layout(), unchecked(update));
    }

    /** Frees what was unpacked. Earlier views are void, and later calls unpack again. */
    public void release() {
      binding.layout().release();
    }
  }

  /** A layout holds the bytes between tensors, so one is kept only if those are few. */
  private static final long KEPT_BYTES_PER_TENSOR = 1024;

  private static final long KEPT_BYTES = 16 << 10;

  /** Below this share of its range, no number of clients makes a sum overflow. */
  private static final double HARMLESS_SHARE = 0x1p-32;

  private final RoundSpec spec;
  private final Plan plan;
  private final RosterCheck roster;
  private final double maxWeight;
  private final @Nullable Analysis analysis;
  private final boolean areChanges;
  private final String lossKey;
  private final Infinities[] infinitiesByInput;
  private final List<Plan.Output> summed;
  private final MessageDigest digest = Sha256.newDigest();
  private @Nullable MaskedDecoder masked;
  private @Nullable Binding last;
  private boolean isPadded;

  /** One that only has to {@link #reopen}, and so holds nobody to a roster or a weight. */
  public UpdateDecoder(RoundSpec spec) {
    this(spec, Roster.ANYONE, Double.MAX_VALUE);
  }

  public UpdateDecoder(RoundSpec spec, Roster roster, double maxWeight) {
    Optional<Recipe> recipe = spec.aggregation().recipe();
    this.spec = spec;
    this.plan = spec.plan();
    this.roster = new RosterCheck(roster, spec.resolved().getNamesSuspects());
    this.maxWeight = maxWeight;
    this.analysis = spec.aggregation().analysis().orElse(null);
    this.areChanges = recipe.filter(Recipe::deltas).isPresent();
    this.lossKey =
        recipe
            .flatMap(rules -> rules.ruleOf(Reweighting.class))
            .map(Reweighting::lossKey)
            .orElse("");
    this.infinitiesByInput =
        plan.inputs().stream()
            .map(input -> spec.declarations().infinitiesOf(input.name()))
            .toArray(Infinities[]::new);
    this.summed =
        !spec.resolved().getNamesSuspects() || spec.isNoisy()
            ? List.of()
            : plan.outputs().stream()
                .filter(output -> !output.rule().needsWeight() && output.spec().dtype().isFloat())
                .toList();
  }

  /** For the round that this marker opens. */
  public static UpdateDecoder of(Marker opening, RoundSpec spec) {
    UpdateDecoder decoder =
        new UpdateDecoder(
            spec, Roster.of(opening.getCommand().getStart()), opening.getLimits().getWeight());
    SecurePolicy policy = spec.policy();
    decoder.masked =
        policy == null ? null : new MaskedDecoder(policy, opening, spec, decoder.roster);
    return decoder;
  }

  /** Holds a record's headers to the roster and its keys. Null if the record may be judged. */
  public @Nullable Rejection authenticate(LaneInput.Update record) {
    return masked == null ? roster.refusal(record) : masked.authenticate(record);
  }

  /** Whether a rejection uses up the client's turn. */
  public boolean closesClient(String client, Cause cause) {
    // As in FCP, a message with no input in it is not yet the client's one attempt.
    boolean isAttempt = spec.isFcp() && cause != Cause.NO_INPUT;
    return (isAttempt || cause == Cause.CLIENT_FAILED)
        && !client.isEmpty()
        && roster.mayClose(client, cause);
  }

  /**
   * Digest, checksums and values share one reading of the update, from front to back. Whatever the
   * outcome, call {@link #release} afterwards.
   */
  public Valid decode(String client, Bytes update, Declared declared) throws Rejection {
    double clientsMaxWeight = roster.maxWeight(client);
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

  /** Reads a record that {@link #authenticate} has let by, and that is a score. */
  public Statement decodeScore(String client, Declared declared) throws Rejection {
    if (declared.getFault() != Cause.NO_CAUSE) {
      throw Rejection.ofFault(declared);
    }
    // Or else the signed headers of an update would pass for a score.
    if (!declared.getSha256().isEmpty() && !declared.getSha256().equals(Sha256.of(new byte[0]))) {
      throw new Rejection(
          Cause.DIGEST_MISMATCH,
          Code.DATA_LOSS,
          "a score is empty, and the sha256 header is not that of no bytes");
    }
    if (masked != null) {
      return MaskedDecoder.statementOf(declared);
    }
    Statement statement = Statement.ofScore(declared, spec);
    // A score that says nothing adds to no mean, and its weight is not the site's choice.
    if (statement.details().hasMetrics()) {
      checkWeight(statement.weight(), roster.maxWeight(client));
    }
    return statement;
  }

  private Valid check(Sweep sweep, Declared declared, double clientsMaxWeight) throws Rejection {
    Bytes update = sweep.bytes();
    if (!declared.getSha256().isEmpty()) {
      update.check(DigestCheck.sha256(digest, declared.getSha256()));
    } else if (!declared.getCrc32().isEmpty() && spec.resolved().getChecksCrc()) {
      // Only without a digest, since no signature covers this header.
      update.check(DigestCheck.crc32(declared.getCrc32()));
    }
    if (masked != null) {
      return masked.decode(update, declared);
    }
    Binding binding = binding(update, declared.getFormat());
    Statement statement = Statement.of(declared, binding.layout().report(), spec, lossKey);
    checkWeight(statement.weight(), spec.isFcp() ? maxWeight : clientsMaxWeight);
    sweep.begin();
    Bytes[] inputs = new Bytes[plan.inputs().size()];
    long[] violations = new long[inputs.length];
    @Nullable CompressedChange[] changes = new CompressedChange[inputs.length];
    for (int input : binding.inputsInFileOrder()) {
      TensorSpec wanted = plan.inputs().get(input);
      CompressedChange change = binding.change(input, wanted, update);
      changes[input] = change;
      inputs[input] = input(binding, input, update);
      violations[input] =
          change == null ? Finite.firstViolation(wanted.dtype(), inputs[input]) : -1;
      if (change != null) {
        checkChange(wanted, change);
      }
    }
    double[] weights = weights(inputs, statement.weight(), clientsMaxWeight);
    for (int i = 0; i < inputs.length; i++) {
      if (violations[i] >= 0) {
        throw notFinite(plan.inputs().get(i), binding.tensor(i, update), violations[i]);
      }
      binding.checkTies(i, update);
    }
    if (analysis != null) {
      checkColumns(analysis, columns(binding.layout(), update));
    }
    Statement whole =
        withPeak(binding.form() == null ? statement : statement.ofCompressed(), inputs);
    return new Valid(
        byOutput(inputs, changes, weights),
        weights,
        binding.placeByOutput(),
        whole,
        binding.format().name(),
        binding.layout() instanceof RawLayout);
  }

  private static void checkChange(TensorSpec wanted, CompressedChange change) throws Rejection {
    Optional<CompressedChange.Fault> fault = change.fault(Doubles.largest(wanted.dtype()));
    if (fault.isPresent()) {
      throw Rejection.invalid(
          fault.get().cause(), Binding.name(wanted) + " " + fault.get().words());
    }
  }

  private Bytes input(Binding binding, int index, Bytes update) {
    CompressedChange change = binding.change(index, plan.inputs().get(index), update);
    if (change != null) {
      return change.expanded(plan.inputs().get(index).dtype());
    }
    return FloatViews.ofUpdate(
        binding.dtype(index),
        binding.content(index, update),
        plan.inputs().get(index).dtype(),
        infinitiesByInput[index],
        areChanges);
  }

  /** So that a sum which overflows can name the client behind it. */
  private Statement withPeak(Statement statement, Bytes[] inputs) {
    Peak peak = null;
    for (Plan.Output output : summed) {
      TensorSpec tensor = plan.inputs().get(output.input());
      double value = FloatViews.peak(tensor.dtype(), inputs[output.input()]);
      double share = FloatViews.share(tensor.dtype(), value);
      if (share > (peak == null ? HARMLESS_SHARE : peak.getShare())) {
        peak = Peak.newBuilder().setTensor(tensor.name()).setValue(value).setShare(share).build();
      }
    }
    return peak == null ? statement : statement.with(peak);
  }

  /** Finds only the layout of an update that a lane has accepted, in the format that it found. */
  public Accepted reopen(Bytes update, String format) {
    try {
      return new Accepted(binding(unchecked(update), format));
    } catch (Rejection e) {
      throw new IllegalStateException("an accepted update no longer suits its round", e);
    }
  }

  /** A sweep that never begins runs no checksum, which would load every page. */
  private static Bytes unchecked(Bytes update) {
    return new Sweep(update).bytes();
  }

  private Map<String, Tensor> columns(Layout layout, Bytes update) {
    Map<String, Tensor> columns = new HashMap<>();
    for (int i = 0; analysis != null && i < layout.tensors().size(); i++) {
      TensorSpec found = layout.tensors().get(i);
      if (analysis.reads(found.name())) {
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

  private Addend byOutput(Bytes[] inputs, @Nullable CompressedChange[] changes, double[] weights) {
    int count = plan.outputs().size();
    Addend addend = Addend.plain(new Bytes[count], new double[count]);
    for (int i = 0; i < count; i++) {
      Plan.Output output = plan.outputs().get(i);
      addend.contents()[i] = inputs[output.input()];
      addend.changes()[i] = changes[output.input()];
      addend.weights()[i] = output.weight() == Plan.UNWEIGHTED ? 1 : weights[output.weight()];
    }
    return addend;
  }

  private Binding binding(Bytes update, String formatName) throws Rejection {
    Format format = formatName.isEmpty() ? spec.inputFormat() : Formats.named(formatName);
    if (format == null) {
      format = Formats.detect(update);
    }
    Binding binding = last;
    if (binding == null || !binding.format().equals(format) || !binding.layout().fits(update)) {
      last = null;
      binding = Binding.of(format, format.layout(update, spec.declarations().inputs()), spec);
      last = binding;
      isPadded = isPadded(binding, update);
    }
    return binding;
  }

  /** Frees what {@link #decode} has unpacked, which voids the contents that it gave. */
  public void release() {
    if (last != null) {
      last.layout().release();
      // A writer may have padded the update to where keeping its layout would cost memory.
      last = isPadded ? null : last;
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

package io.fedstream.aggregate.analytics;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.fcp.Intrinsic;
import io.fedstream.proto.Code;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * {@code fedsql_dp_group_by}: clipped, noisy sums for each key.
 *
 * @param groupsPerClient upstream's {@code max_groups_contributed}
 * @param domain null if it is open
 * @param selection null without {@code min_contributors_to_group}
 * @param maxClients so many fit, whatever their keys are
 */
record PrivateGroupBy(
    Schema schema,
    List<PrivateSum> sums,
    long groupsPerClient,
    @Nullable Domain domain,
    @Nullable Selection selection,
    long maxClients,
    Budget spends)
    implements Part.Grouping {
  private static final int MAX_STRING_BYTES = 256;
  private static final String GROUPS_PER_CLIENT = "max_groups_contributed";

  static PrivateGroupBy of(Intrinsic intrinsic, boolean allowNoNoise, Room room) {
    Schema schema =
        Schema.of(
            intrinsic,
            intrinsic.inner().stream().map(PrivateGroupBy::sumSpec).toList(),
            MAX_STRING_BYTES);
    Arguments arguments =
        new Arguments(
            intrinsic.parameters(), "epsilon", "delta", GROUPS_PER_CLIENT, Domain.KEY_NAMES);
    double epsilon = arguments.number("epsilon");
    double delta = arguments.number("delta");
    Parameters.check("delta", delta, delta >= 1e-100 && delta < 1, "at least 1e-100 and below 1");
    long groupsPerClient = groupsPerClient(arguments, schema);
    long minContributors = arguments.minContributors();
    long capacity =
        Math.min(
            room.groups(),
            room.bytes() / Room.bytesOfGroup(schema.maxKeyBytes(), schema.sums().size()));
    Domain domain = Domain.of(arguments, schema, capacity);
    arguments.checkAllTaken();
    if (domain == null && groupsPerClient > capacity) {
      throw invalid(
          String.format(
              "%s is %s, but maxGroups and the limit on memory allow %s groups in all",
              GROUPS_PER_CLIENT, groupsPerClient, capacity));
    }
    boolean selects = minContributors > 0;
    if (!selects && schema.sums().isEmpty()) {
      throw invalid("it needs a sum, or " + Arguments.MIN_CONTRIBUTORS);
    }
    Budget budget = Budget.of(epsilon, delta, allowNoNoise);
    Budget eachSum = budget.times((selects ? 0.5 : 1) / Math.max(1, schema.sums().size()));
    boolean thresholds = domain == null && !selects;
    List<PrivateSum> sums = new ArrayList<>();
    for (Intrinsic inner : intrinsic.inner()) {
      SumSpec spec = schema.sums().get(sums.size());
      Bounds bounds = Bounds.of(inner, spec.input().dtype());
      if (bounds.linf() == Bounds.NONE
          && (thresholds || Math.min(bounds.l1(), bounds.l2()) == Bounds.NONE)) {
        throw invalid(
            "the sum of "
                + spec.input().label()
                + " needs "
                + (thresholds ? "a linfinity_bound, since the domain is open" : "a bound"));
      }
      // Clipping rounds, and so may leave a norm just above its bound.
      Bounds reached = bounds.times(Noise.ROUNDING_MARGIN);
      Mechanism mechanism = null;
      if (budget.isNoisy()) {
        mechanism =
            thresholds
                ? Mechanism.withThreshold(eachSum, groupsPerClient, reached)
                : Mechanism.withoutThreshold(eachSum, groupsPerClient, reached);
      }
      sums.add(new PrivateSum(spec.output().dtype(), bounds, mechanism));
    }
    return new PrivateGroupBy(
        schema,
        sums,
        groupsPerClient,
        domain,
        selects ? new Selection(minContributors, budget.times(0.5), groupsPerClient) : null,
        domain == null ? capacity / groupsPerClient : Long.MAX_VALUE,
        selects ? budget.times(shareWithSelection(schema)) : budget);
  }

  /**
   * Upstream sizes the selection's half for adding or removing a client. To replace one is to do
   * both, in different groups, so it costs twice that.
   */
  private static double shareWithSelection(Schema schema) {
    return (schema.keys().isEmpty() ? 0.5 : 1) + (schema.sums().isEmpty() ? 0 : 0.5);
  }

  private static SumSpec sumSpec(Intrinsic inner) {
    if (!inner.uri().equals(Parts.PRIVATE_SUM) && inner.uri().startsWith("GoogleSQL:")) {
      throw new FedstreamException(
          Code.UNIMPLEMENTED,
          "it implements only " + Parts.PRIVATE_SUM + ", not " + Text.quote(inner.uri()));
    }
    Parts.checkInner(inner, Parts.PRIVATE_SUM);
    return SumSpec.of(inner);
  }

  private static long groupsPerClient(Arguments arguments, Schema schema) {
    if (!schema.keys().isEmpty()) {
      return arguments.count(GROUPS_PER_CLIENT);
    }
    if (arguments.has(GROUPS_PER_CLIENT)) {
      arguments.take(GROUPS_PER_CLIENT);
    }
    return 1;
  }

  @Override
  public Pass begin(Noise noise, boolean noisyRound) {
    return new PrivateTable(this, noise);
  }
}

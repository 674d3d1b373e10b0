package io.fedstream.aggregate.analytics;

import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.fcp.Intrinsic;
import java.util.List;

/** {@code fedsql_group_by}: exact sums for each key. */
record GroupBy(Schema schema, long minContributors, Room room) implements Part.Grouping {
  private static final int MAX_STRING_BYTES = 4096;

  static GroupBy of(Intrinsic intrinsic, Room room) {
    intrinsic.inner().forEach(inner -> Parts.checkInner(inner, Parts.SUM));
    List<SumSpec> sums = intrinsic.inner().stream().map(SumSpec::ofExact).toList();
    Schema schema = Schema.of(intrinsic, sums, MAX_STRING_BYTES);
    Arguments arguments = new Arguments(intrinsic.parameters());
    long minContributors = arguments.minContributors();
    arguments.checkAllTaken();
    return new GroupBy(schema, minContributors, room);
  }

  static GroupBy keyless(List<SumSpec> sums, Room room) {
    return new GroupBy(new Schema(List.of(), List.of(), sums, 0), 0, room);
  }

  @Override
  public Budget spends() {
    return Budget.NO_NOISE;
  }

  @Override
  public Pass begin(Noise noise, boolean noisyRound) {
    return new ExactTable(this, noisyRound);
  }
}

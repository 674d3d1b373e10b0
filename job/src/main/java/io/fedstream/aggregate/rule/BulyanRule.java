package io.fedstream.aggregate.rule;

import io.fedstream.proto.Rule.Bulyan;
import java.util.function.IntToDoubleFunction;

/** One ranking by Krum, and then for each element the mean of the values nearest the median. */
public record BulyanRule(int malicious) implements Selector, OrderStatistic {
  public static Rule of(Bulyan given) {
    Parameters.between("malicious", given.getMalicious(), 0, (MAX_CLIENTS - 3) >> 2);
    return new BulyanRule(given.getMalicious());
  }

  @Override
  public String name() {
    return "bulyan";
  }

  @Override
  public long minClients() {
    return 4L * malicious + 3;
  }

  @Override
  public int chosen(int clients) {
    return clients - 2 * malicious;
  }

  @Override
  public int kept(int values) {
    return values - 2 * malicious;
  }

  /** Of two values that are equally near, the lower is kept. */
  @Override
  public int firstKept(int values, IntToDoubleFunction valueOfRank) {
    double median =
        valueOfRank.applyAsDouble((values - 1) / 2) / 2 + valueOfRank.applyAsDouble(values / 2) / 2;
    int first = 0;
    while (first + kept(values) < values
        && median - valueOfRank.applyAsDouble(first)
            > valueOfRank.applyAsDouble(first + kept(values)) - median) {
      first++;
    }
    return first;
  }
}

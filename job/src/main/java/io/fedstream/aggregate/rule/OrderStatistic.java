package io.fedstream.aggregate.rule;

import java.util.function.IntToDoubleFunction;

/** A rule that sorts the clients' values of each element, and averages some neighbouring ones. */
public interface OrderStatistic extends Rule {
  @Override
  default long minClients() {
    return 1;
  }

  /** How many of this many values it averages. */
  int kept(int values);

  /** The rank of the lowest of them. By default they are the middle ones. */
  default int firstKept(int values, IntToDoubleFunction valueOfRank) {
    return (values - kept(values)) / 2;
  }
}

package io.fedstream.aggregate.rule;

/** The unweighted median. Of an even number of values, the mean of the middle two. */
public record MedianRule() implements OrderStatistic {
  @Override
  public String name() {
    return "median";
  }

  @Override
  public int kept(int values) {
    return 2 - values % 2;
  }
}

package io.fedstream.aggregate.rule;

import io.fedstream.proto.Rule.Krum;

/** The weighted mean of the {@code select} updates that lie closest to their neighbours. */
public record KrumRule(int malicious, int select) implements Selector {
  public static Rule of(Krum given) {
    int select = given.hasSelect() ? given.getSelect() : 1;
    Parameters.between("malicious", given.getMalicious(), 0, (MAX_CLIENTS - 3) >> 1);
    Parameters.between("select", select, 1, MAX_CLIENTS);
    return new KrumRule(given.getMalicious(), select);
  }

  @Override
  public String name() {
    return "krum";
  }

  @Override
  public long minClients() {
    return 2L * malicious + 3;
  }

  @Override
  public int chosen(int clients) {
    return select;
  }
}

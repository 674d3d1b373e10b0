package io.fedstream.round.simulation;

import static io.fedstream.round.simulation.Promise.SMALL_STATE;

/** How much each table may hold under one key. One that is not named here holds a single value. */
final class StateBounds {
  private static final int SMALL_BYTES = 32;
  private static final int RECEIPT_BYTES = 256;
  private static final int OTHER_BYTES = 4096;

  private final int clients;
  private final int lanes;
  private int commands;
  private int updates;

  StateBounds(int clients, int lanes) {
    this.clients = clients;
    this.lanes = lanes;
  }

  void countCommand() {
    commands++;
  }

  void countUpdate() {
    updates++;
  }

  private record Bound(int entries, int bytes) {}

  void check(String operator, String table, int entries, int bytes) {
    Bound bound = bound(operator, table);
    if (entries > bound.entries() || bytes > bound.bytes()) {
      SMALL_STATE.require(
          false, operator, table, "holds", new Bound(entries, bytes), "and may hold", bound);
    }
  }

  private Bound bound(String operator, String table) {
    return switch (table) {
      case "settled", "left-out", "scored" -> new Bound(clients, SMALL_BYTES);
      case "claims", "score-claims" -> new Bound(clients, 5 * SMALL_BYTES);
      case "spent-bases" -> new Bound(clients * (RandomStarts.MAX_STALENESS + 1), SMALL_BYTES);
      case "remark-parts" -> new Bound(commands, clients * 5 * SMALL_BYTES);
      case "superseded", "dropped", "score-superseded" ->
          new Bound(clients * (lanes - 1), RECEIPT_BYTES);
      case "chunks" -> new Bound(updates, SMALL_BYTES);
      case "uploads", "rejected" -> new Bound(updates, RECEIPT_BYTES + SMALL_BYTES);
      case "client-markers" -> new Bound(commands, SMALL_BYTES);
      case "passages" -> new Bound(commands, RECEIPT_BYTES);
      case "tasks",
          "runs",
          "kept-settings",
          "base-notices",
          "assemblies",
          "slices",
          "statuses",
          "finishes" ->
          new Bound(commands, OTHER_BYTES);
      case "work-parts" -> new Bound(20 * commands, OTHER_BYTES);
      case "rows" -> new Bound(clients, 8 * (clients + 1));
      case "manifest-parts" -> new Bound(5 * commands, OTHER_BYTES + updates * RECEIPT_BYTES);
      case "sums" -> new Bound(operator.equals("merge") ? 2 * lanes : 1, 4 * SMALL_BYTES);
      default -> new Bound(1, OTHER_BYTES);
    };
  }
}

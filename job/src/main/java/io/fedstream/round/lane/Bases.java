package io.fedstream.round.lane;

import io.fedstream.Text;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.spec.Schedule;
import io.fedstream.round.update.Rejection;
import io.fedstream.secure.Masker;
import java.util.OptionalLong;

/** Checks the base that an update names. In an asynchronous run a client counts once for each. */
record Bases(SpentBases spent) {

  /** Returns its version, in an asynchronous round. */
  OptionalLong check(RoundSpec spec, LaneState.Builder lane, String client, Declared declared)
      throws Rejection {
    long round = lane.getRound();
    String named = declared.getBase();
    if (declared.getFault() != Cause.NO_CAUSE) {
      throw Rejection.ofFault(declared);
    }
    if (!(spec.schedule() instanceof Schedule.Asynchronous run)) {
      String base =
          spec.base().isDigest() ? spec.base().text() : lane.getOpenOrBuilder().getBaseSha256();
      if (base.isEmpty() && spec.isMasked()) {
        base = Masker.NO_BASE;
      }
      if (!base.isEmpty() && !named.isEmpty() && !named.equals(base)) {
        throw stale(
            "the update was trained from "
                + Text.quote(named)
                + ", and the round's base is "
                + base);
      }
      return OptionalLong.empty();
    }
    long base = named.isEmpty() && !declared.getIsCurrent() ? round - 1 : version(named);
    if (base >= round) {
      throw Rejection.invalid(
          Cause.BAD_HEADER,
          "the base is version " + base + ", but round " + round + " is still open");
    }
    long oldest = run.staleness().oldestBase(round);
    if (base < oldest) {
      throw stale(
          String.format(
              "the base is version %s, and the oldest that round %s takes is %s",
              base, round, oldest));
    }
    if (spent.has(client, base)) {
      throw new Rejection(Cause.DUPLICATE, Code.ALREADY_EXISTS, SpentBases.repeated(client, base));
    }
    return OptionalLong.of(base);
  }

  private static long version(String header) throws Rejection {
    if (!header.matches("-1|[0-9]{1,18}")) {
      throw Rejection.invalid(
          Cause.BAD_HEADER,
          "in an asynchronous task the base header must be the version that the client trained"
              + " from, a whole number, but is "
              + (header.isEmpty() ? "missing" : Text.quote(header)));
    }
    return Long.parseLong(header);
  }

  private static Rejection stale(String message) {
    return new Rejection(Cause.STALE, Code.FAILED_PRECONDITION, message);
  }
}

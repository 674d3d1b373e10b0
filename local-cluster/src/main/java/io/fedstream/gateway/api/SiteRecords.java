package io.fedstream.gateway.api;

import com.google.common.cache.CacheBuilder;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Ids;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * What the receipts say of each site: the newest rounds in which it counted, and its last
 * rejection. Past its size it forgets the sites that have been silent for longest. One thread
 * writes, and any may read.
 */
final class SiteRecords {
  private static final int ENTRY_BYTES = 1_000;
  private static final long MAX_ENTRIES = 50_000;

  record Rejection(Receipt receipt, Instant time) {}

  /** A receipt that is the default instance stands for none. */
  record Site(Receipt update, Receipt score, Optional<Rejection> rejection) {
    static final Site UNHEARD =
        new Site(Receipt.getDefaultInstance(), Receipt.getDefaultInstance(), Optional.empty());

    boolean hasSent(long round) {
      return update.getAccepted() && update.getRound() == round;
    }

    boolean hasScored(long round) {
      return score.getAccepted() && score.getRound() == round;
    }

    boolean hasCounted() {
      return update.getAccepted() || score.getAccepted();
    }

    long newestRound() {
      return Math.max(
          Math.max(update.getRound(), score.getRound()),
          rejection.map(last -> last.receipt().getRound()).orElse(0L));
    }

    private Site after(Receipt receipt, Instant time) {
      // That a round closed without the site must not hide why.
      boolean hidesCause =
          receipt.getCause() == Cause.NO_UPDATE
              && rejection.filter(last -> last.receipt().getCause() != Cause.NO_UPDATE).isPresent();
      return new Site(
          receipt.getScore() ? update : newer(update, receipt),
          receipt.getScore() ? newer(score, receipt) : score,
          receipt.getAccepted() || hidesCause
              ? rejection
              : Optional.of(new Rejection(receipt, time)));
    }

    /**
     * After a crash the job repeats older receipts. A second one for a record corrects the first.
     */
    private static Receipt newer(Receipt known, Receipt next) {
      boolean corrects = known.hasPosition() && known.getPosition().equals(next.getPosition());
      return corrects || (next.getAccepted() && next.getRound() >= known.getRound()) ? next : known;
    }
  }

  private record Owner(String task, String client) {}

  private final Map<Owner, Site> sites =
      CacheBuilder.newBuilder()
          .concurrencyLevel(1)
          .maximumSize(Math.min(MAX_ENTRIES, Runtime.getRuntime().maxMemory() / 32 / ENTRY_BYTES))
          .<Owner, Site>build()
          .asMap();

  void add(Receipt receipt, Instant time) {
    if (!receipt.getClient().isEmpty() && receipt.getTaskBytes().size() <= Ids.MAX_BYTES) {
      Owner owner = new Owner(receipt.getTask(), receipt.getClient());
      sites.put(owner, sites.getOrDefault(owner, Site.UNHEARD).after(receipt, time));
    }
  }

  /** By client. */
  Map<String, Site> of(String task) {
    Map<String, Site> own = new HashMap<>();
    sites.forEach(
        (owner, site) -> {
          if (owner.task().equals(task)) {
            own.put(owner.client(), site);
          }
        });
    return own;
  }
}

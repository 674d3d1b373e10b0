package io.fedstream.gateway.access;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import io.github.bucket4j.Bucket;
import java.time.Duration;
import java.util.concurrent.Semaphore;

/** What each token may still do on this gateway. Safe for many threads. */
public final class Quotas {
  /** So many seconds' requests may come at once. */
  private static final int BURST_SECONDS = 25;

  /** {@code open} counts requests that hold a thread: uploads, and reads of Kafka. */
  public record Quota(Bucket requests, Bucket bytes, Semaphore open) {}

  private final LoadingCache<String, Quota> byToken;

  public Quotas(int requestsPerSecond, long bytesPerHour, int open) {
    byToken =
        CacheBuilder.newBuilder()
            .expireAfterAccess(Duration.ofHours(2))
            .build(
                CacheLoader.from(
                    () ->
                        new Quota(
                            bucket(
                                (long) requestsPerSecond * BURST_SECONDS,
                                Duration.ofSeconds(BURST_SECONDS)),
                            bucket(bytesPerHour, Duration.ofHours(1)),
                            new Semaphore(open))));
  }

  public Quota of(Invitation caller) {
    return byToken.getUnchecked(caller.tokenHash());
  }

  private static Bucket bucket(long size, Duration period) {
    return Bucket.builder()
        .withNanosecondPrecision()
        .addLimit(limit -> limit.capacity(size).refillGreedy(size, period))
        .build();
  }
}

package io.fedstream.tensor;

import java.lang.ref.WeakReference;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Finds the page that holds a position. Each page is one array. */
final class Pages {
  private static final int KEPT = 4;

  private final long[] starts;
  private final IntFunction<Bytes> pages;
  private final @Nullable Sweep sweep;

  Pages(int[] lengths, IntFunction<Bytes> pages) {
    this.pages = pages;
    this.sweep = null;
    starts = new long[lengths.length + 1];
    for (int i = 0; i < lengths.length; i++) {
      if (lengths[i] < 0) {
        throw new IllegalArgumentException("page " + i + " has the length " + lengths[i]);
      }
      starts[i + 1] = starts[i] + lengths[i];
    }
  }

  private Pages(Pages plain, Sweep sweep) {
    this.starts = plain.starts;
    this.pages = plain.pages;
    this.sweep = sweep;
  }

  /** Remembers the pages that were used last. */
  static Pages keepingLast(int[] lengths, IntFunction<byte[]> load) {
    Map<Integer, Bytes> byLastUse = new LinkedHashMap<>(2 * KEPT, 1, /* accessOrder= */ true);
    return new Pages(
        lengths,
        index -> {
          synchronized (byLastUse) {
            Bytes page = byLastUse.computeIfAbsent(index, unused -> Bytes.wrap(load.apply(index)));
            if (byLastUse.size() > KEPT) {
              byLastUse.remove(byLastUse.keySet().iterator().next());
            }
            return page;
          }
        });
  }

  /**
   * Remembers pages until the collector takes them, so that any number of views holds no memory.
   */
  static Pages keepingWeakly(int[] lengths, IntFunction<byte[]> compute) {
    var pages = new AtomicReferenceArray<WeakReference<byte[]>>(lengths.length);
    return new Pages(
        lengths,
        index -> {
          WeakReference<byte[]> known = pages.get(index);
          byte[] page = known == null ? null : known.get();
          if (page == null) {
            page = compute.apply(index);
            pages.set(index, new WeakReference<>(page));
          }
          return Bytes.wrap(page);
        });
  }

  Pages sweptBy(Sweep follower) {
    return new Pages(this, follower);
  }

  /** Whether a sweep has taken the check on. */
  boolean defer(long from, long to, Sweep.Check check) {
    return sweep != null && sweep.defer(from, to, check);
  }

  long size() {
    return starts[starts.length - 1];
  }

  /** From a position below {@link #size} to the end of its page, but at most {@code maxLength}. */
  Bytes restOfPage(long position, long maxLength) {
    int index = indexOf(position);
    if (sweep != null) {
      sweep.reach(starts[index + 1]);
    }
    Bytes page = pages.apply(index);
    long length = starts[index + 1] - starts[index];
    if (page.size() != length) {
      throw new IllegalStateException(
          "page " + index + " has " + page.size() + " bytes, but " + length + " were promised");
    }
    long from = position - starts[index];
    return page.slice(from, Math.min(maxLength, length - from));
  }

  /** The last page that starts at or before the position, which is never an empty one. */
  private int indexOf(long position) {
    int low = 0;
    int high = starts.length - 1;
    while (high - low > 1) {
      int middle = (low + high) >>> 1;
      if (starts[middle] <= position) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }
}

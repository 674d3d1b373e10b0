package io.fedstream.format.tensorflow;

import io.fedstream.Text;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;

/** A TensorFlow V2 checkpoint: an index and data files, whose names share a prefix. */
public final class Bundle {
  public static final String INDEX_SUFFIX = ".index";

  // An empty tensor shares its offset with the one that was written after it.
  private static final Comparator<BundleEntry> DATA_ORDER =
      Comparator.comparingLong(BundleEntry::shard)
          .thenComparingLong(BundleEntry::offset)
          .thenComparingLong(BundleEntry::size);

  private final Map<String, BundleEntry> entries = new LinkedHashMap<>();
  private final Map<String, Tensor> tensors = new LinkedHashMap<>();
  private final long size;

  private Bundle(long size) {
    this.size = size;
  }

  /**
   * Checks every checksum, and keeps no values in memory. {@code files} gives the file whose name
   * is the prefix and then that suffix.
   */
  public static Bundle read(Function<String, Bytes> files) {
    Bytes indexFile = files.apply(INDEX_SUFFIX);
    BundleIndex index = BundleIndex.read(indexFile);
    List<Bytes> shards =
        IntStream.range(0, index.shards())
            .mapToObj(shard -> files.apply(dataSuffix(shard, index.shards())))
            .toList();
    Bundle bundle = new Bundle(indexFile.size() + shards.stream().mapToLong(Bytes::size).sum());
    long[] ends = new long[shards.size()];
    for (BundleEntry entry : index.entries().stream().sorted(DATA_ORDER).toList()) {
      Bytes stored = storedBytes(entry, shards);
      if (entry.offset() < ends[(int) entry.shard()]) {
        throw entry.damaged("overlaps the one before it");
      }
      ends[(int) entry.shard()] = entry.offset() + entry.size();
      Tensor tensor = BundleValues.decode(entry, stored);
      entry.checkChecksum(BundleValues.checksum(tensor));
      bundle.entries.put(entry.key(), entry);
      bundle.tensors.put(entry.key(), tensor);
    }
    return bundle;
  }

  public static String dataSuffix(int shard, int shards) {
    return String.format(Locale.ROOT, ".data-%05d-of-%05d", shard, shards);
  }

  /** By key, in the order of the data files. */
  public Map<String, Tensor> tensors() {
    return Collections.unmodifiableMap(tensors);
  }

  public Tensor tensor(String key) {
    return lookUp(tensors, key);
  }

  /** The bytes of all its files. */
  public long size() {
    return size;
  }

  BundleEntry entry(String key) {
    return lookUp(entries, key);
  }

  private static <T> T lookUp(Map<String, T> byKey, String key) {
    T found = byKey.get(key);
    if (found == null) {
      throw V1Format.damaged("it lacks the tensor " + Text.quote(key));
    }
    return found;
  }

  private static Bytes storedBytes(BundleEntry entry, List<Bytes> shards) {
    if (entry.shard() < 0 || entry.shard() >= shards.size()) {
      throw entry.damaged("lies in shard " + entry.shard() + ", and there are " + shards.size());
    }
    Bytes shard = shards.get((int) entry.shard());
    if (entry.offset() < 0 || entry.size() < 0 || entry.size() > shard.size() - entry.offset()) {
      throw entry.damaged("reaches outside its data file, which may be truncated");
    }
    return shard.slice(entry.offset(), entry.size());
  }
}

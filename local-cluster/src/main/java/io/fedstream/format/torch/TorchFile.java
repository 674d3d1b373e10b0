package io.fedstream.format.torch;

import static io.fedstream.FedstreamException.invalid;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Conversions;
import io.fedstream.format.NamedTensors;
import io.fedstream.format.Strided;
import io.fedstream.format.ZipMember;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.math.BigInteger;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Reads both forms of {@code torch.save}. Tensors are views of the file where they can be.
 *
 * <pre>
 * zip      NAME/data.pkl, NAME/byteorder, and NAME/data/KEY for each storage
 * legacy   five pickles: a magic number, a version, the platform, the data, the storages' keys;
 *          then for each storage its number of elements, in 8 bytes, and the elements
 * </pre>
 */
public final class TorchFile {
  private static final String KIND = "PyTorch";
  private static final String PICKLE = "/data.pkl";
  private static final byte[] ZIP = {'P', 'K', 3, 4};
  private static final BigInteger LEGACY_MAGIC = new BigInteger("1950a86a20f9469cfc6c", 16);
  private static final int MAX_DIRECTORY_BYTES = 64 << 20;
  private static final int MAX_OVERLAPPING_BYTES = 16 << 20;
  private static final int MAX_HEAP_SPOOL_BYTES = 1 << 20;
  private static final int PAGE = 1 << 18;

  /** Ties, strides of 0 and compression let a file stand for more bytes than it has. */
  private static final int MAX_EXPANSION = 64;

  private final Bytes file;
  private final Spool spool = Spool.inFile();
  private final long maxExpandedBytes;
  private long expandedBytes;
  private long heapBytes;
  private boolean isBigEndian;

  private TorchFile(Bytes file) {
    this.file = file;
    this.maxExpandedBytes = Limits.MAX_DECOMPRESSED_BYTES + MAX_EXPANSION * file.size();
  }

  /** Whether it is a pickle, or a zip archive around one. Reading may still refuse it. */
  public static boolean resembles(Bytes file) {
    if (!isZip(file)) {
      // The length that starts a safetensors file may look like a protocol, but then has zeros.
      return file.size() >= Long.BYTES
          && file.byteAt(0) == 0x80
          && file.byteAt(1) >= 2
          && file.byteAt(1) <= 5
          && file.numberAt(4, 4) != 0;
    }
    String head = new String(file.slice(0, Math.min(file.size(), 512)).toArray(), ISO_8859_1);
    if (head.contains(".npy") || head.contains(PICKLE)) {
      return head.contains(PICKLE);
    }
    try { // A tool that packed it anew may have changed the order.
      return members(file).stream().anyMatch(TorchFile::isPickle);
    } catch (FedstreamException noArchive) {
      return false;
    }
  }

  /** The model's tensors in their order, with the ties among them. */
  public static NamedTensors read(Bytes file) {
    return isZip(file) ? new TorchFile(file).readZip() : new TorchFile(file).readLegacy();
  }

  static FedstreamException damaged(String clause) {
    return ZipMember.damaged(KIND, clause);
  }

  private static boolean isZip(Bytes file) {
    return file.matches(0, ZIP, 0, ZIP.length);
  }

  private static List<ZipMember> members(Bytes file) {
    return ZipMember.list(KIND, file, MAX_DIRECTORY_BYTES);
  }

  private static boolean isPickle(ZipMember member) {
    return member.name().matches("[^/]*/data\\.pkl");
  }

  private NamedTensors readZip() {
    List<ZipMember> members = members(file);
    ZipMember pickle =
        members.stream()
            .filter(TorchFile::isPickle)
            .findFirst()
            .orElseThrow(() -> damaged("it has no data.pkl"));
    String folder = pickle.name().substring(0, pickle.name().indexOf('/') + 1);
    Map<String, ZipMember> byName = new HashMap<>();
    members.forEach(member -> byName.put(member.name(), member));
    if (byName.containsKey(folder + "constants.pkl")) {
      throw invalid(
          "the file is a TorchScript program; save its weights with"
              + " torch.save(torch.jit.load(path).state_dict(), other_path)");
    }
    ZipMember order = byName.get(folder + "byteorder");
    isBigEndian = order != null && unpack(order).equals(Bytes.wrap("big".getBytes(ISO_8859_1)));
    Limits.check("the size of the PyTorch file's pickle", pickle.size(), SafeUnpickler.MAX_BYTES);
    Map<String, View> views = StateDicts.find(new SafeUnpickler(unpack(pickle)).next());
    Map<String, Bytes> storages = new HashMap<>();
    return tensors(
        views,
        key -> {
          ZipMember member = byName.get(folder + "data/" + key);
          return member == null ? null : storages.computeIfAbsent(key, unused -> unpack(member));
        });
  }

  private Bytes unpack(ZipMember member) {
    expand(member.size());
    Bytes content = member.unpack(file, member.isDeflated() ? spoolFor(member.size()) : spool);
    if (member.crc() != 0) { // PyTorch can be told to leave checksums out.
      member.check(content);
    }
    return content;
  }

  private NamedTensors readLegacy() {
    SafeUnpickler pickles = new SafeUnpickler(file);
    if (!LEGACY_MAGIC.equals(pickles.next())) {
      throw invalid(
          "the file is a Python pickle that torch.save did not write; save the model with"
              + " torch.save(model.state_dict(), path)");
    }
    pickles.next();
    pickles.next();
    Map<String, View> views = StateDicts.find(pickles.next());
    if (!(pickles.next() instanceof List<?> keys)) {
      throw damaged("it does not list its storages");
    }
    ByteReader in = new ByteReader(file, TorchFile::damaged);
    in.skip(pickles.position(), "the pickle");
    Map<String, Bytes> storages = new HashMap<>();
    for (Object listed : keys) {
      if (!(listed instanceof String key && pickles.storages().containsKey(key))) {
        throw damaged("it lists a storage that no tensor uses");
      }
      long elements = in.take(Long.BYTES, "a storage").rest().numberAt(0, Long.BYTES);
      Limits.check("the number of elements in a storage", elements, Limits.MAX_ELEMENTS);
      DType dtype = Objects.requireNonNull(pickles.storages().get(key));
      storages.put(key, in.take(elements * dtype.size(), "a storage").rest());
    }
    return tensors(views, storages::get);
  }

  private NamedTensors tensors(
      Map<String, View> views, Function<String, @Nullable Bytes> storages) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    Map<View, String> firstNames = new HashMap<>();
    Map<String, String> ties = new LinkedHashMap<>();
    views.forEach(
        (name, view) -> {
          TensorSpec spec = new TensorSpec(name, view.dtype(), view.shape());
          expand(spec.byteSize());
          String first = spec.byteSize() == 0 ? null : firstNames.putIfAbsent(view, name);
          if (first == null) {
            Bytes stored = stored(name, view, storages.apply(view.storage().key()));
            tensors.put(name, Tensor.of(view.dtype(), view.shape(), content(spec, view, stored)));
          } else {
            tensors.put(name, Objects.requireNonNull(tensors.get(first)));
            ties.put(name, first);
          }
        });
    return new NamedTensors(tensors, Map::of, ties);
  }

  private Bytes stored(String name, View view, @Nullable Bytes storage) {
    if (storage == null) {
      throw damaged("the storage of tensor " + Text.quote(name) + " is missing");
    }
    try {
      long start = view.span() == 0 ? 0 : Math.multiplyExact(view.offset(), view.dtype().size());
      Bytes stored = storage.slice(start, view.span());
      return isBigEndian ? Conversions.fromBigEndian(view.dtype(), stored) : stored;
    } catch (ArithmeticException | IndexOutOfBoundsException e) {
      throw damaged("tensor " + Text.quote(name) + " reaches beyond its storage");
    }
  }

  private Bytes content(TensorSpec spec, View view, Bytes stored) {
    Strided strided = new Strided(spec, view.strides());
    if (strided.isRowMajor()) {
      return stored;
    }
    if (strided.overlaps()) {
      String what = "the storage under the overlapping view " + Text.quote(spec.name());
      Limits.check(what, stored.size(), MAX_OVERLAPPING_BYTES);
    }
    Spool place = spoolFor(spec.byteSize());
    return deferred(spec.byteSize(), () -> strided.toRowMajor(stored, place));
  }

  /** Many commands need only a tensor's shape, so it is not reordered until it is read. */
  private static Bytes deferred(long size, Supplier<Bytes> make) {
    AtomicReference<@Nullable Bytes> made = new AtomicReference<>();
    return Bytes.computed(
        size,
        PAGE,
        (page, index) -> {
          synchronized (made) {
            Bytes whole = Objects.requireNonNullElseGet(made.get(), make);
            made.set(whole);
            whole.copyTo((long) index * PAGE, page, 0, page.length);
          }
        });
  }

  private Spool spoolFor(long bytes) {
    heapBytes += bytes;
    return heapBytes <= MAX_HEAP_SPOOL_BYTES ? Spool.onHeap() : spool;
  }

  private void expand(long bytes) {
    String what = "the size that the PyTorch file expands to";
    Limits.check(what, bytes, maxExpandedBytes);
    expandedBytes += bytes;
    Limits.check(what, expandedBytes, maxExpandedBytes);
  }
}

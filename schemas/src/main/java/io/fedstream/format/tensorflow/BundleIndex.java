package io.fedstream.format.tensorflow;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.format.Encoded;
import io.fedstream.format.FieldReader;
import io.fedstream.format.Framing;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The index of a {@link Bundle}: a {@link V1Table} with a header under the empty key. */
final class BundleIndex {
  private static final int SHARDS = 1;
  private static final int ENDIANNESS = 2;
  private static final int VERSION = 3;
  private static final int VERSION_PRODUCER = 1;

  private final List<BundleEntry> entries = new ArrayList<>();
  private byte[] lastKey = {};
  private long keyBytes;
  private int shards;

  private BundleIndex() {}

  static BundleIndex read(Bytes file) {
    Limits.check("the size of the checkpoint's index", file.size(), Limits.MAX_HEADER_BYTES);
    Bytes whole = Bytes.wrap(file.toArray());
    V1Table table = new V1Table(whole);
    BundleIndex index = new BundleIndex();
    table.visitEntries(
        (key, value) -> {
          if (table.usesCompression()) {
            throw FedstreamException.invalid(
                "the checkpoint's index is compressed, which fedstream does not read");
          }
          index.add(key, V1Table.reader(value.in(whole)));
        });
    if (index.shards == 0) {
      throw noHeader();
    }
    return index;
  }

  /** The index of entries that lie in one shard. */
  static byte[] encode(Iterable<BundleEntry> entries) throws IOException {
    Map<byte[], Framing> sorted = new TreeMap<>(Arrays::compareUnsigned);
    Framing version = new Framing().number(VERSION_PRODUCER, 1);
    sorted.put(new byte[0], new Framing().number(SHARDS, 1).message(VERSION, version));
    for (BundleEntry entry : entries) {
      if (sorted.put(entry.key().getBytes(UTF_8), entry.encode()) != null) {
        throw new IllegalArgumentException("the key is empty or repeated: " + entry.key());
      }
    }
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    V1TableWriter table = new V1TableWriter(file);
    for (Map.Entry<byte[], Framing> entry : sorted.entrySet()) {
      table.add(entry.getKey(), Encoded.of(entry.getValue()));
    }
    table.finish();
    return file.toByteArray();
  }

  int shards() {
    return shards;
  }

  List<BundleEntry> entries() {
    return entries;
  }

  private void add(V1Table.Key stored, ByteReader value) {
    if (shards == 0) {
      if (!stored.isEmpty()) {
        throw noHeader();
      }
      readHeader(new FieldReader(value));
      return;
    }
    byte[] key = nextKey(stored);
    if (key[0] == 0) {
      return; // A slice. Its variable comes later, and is refused by name.
    }
    if (!ByteString.copyFrom(key).isValidUtf8()) {
      throw V1Format.damaged("a key is not UTF-8");
    }
    Limits.checkRoom("tensors", entries.size(), Limits.MAX_TENSORS);
    entries.add(BundleEntry.parse(new String(key, UTF_8), value));
  }

  private byte[] nextKey(V1Table.Key stored) {
    if (Long.compareUnsigned(stored.sharedLength(), lastKey.length) > 0) {
      throw V1Format.damaged("a key shares more bytes than the key before it has");
    }
    int shared = (int) stored.sharedLength();
    Bytes own = stored.own().rest();
    Limits.check("the size of a key", shared + own.size(), Limits.MAX_NAME_BYTES);
    keyBytes += shared + own.size();
    Limits.check("the size of the checkpoint's keys", keyBytes, Limits.MAX_HEADER_BYTES);
    byte[] key = Arrays.copyOf(lastKey, shared + (int) own.size());
    own.copyTo(0, key, shared, (int) own.size());
    if (Arrays.compareUnsigned(lastKey, key) >= 0) {
      throw V1Format.damaged("its keys are repeated or out of order");
    }
    lastKey = key;
    return key;
  }

  private void readHeader(FieldReader header) {
    while (header.next()) {
      if (header.isVarint(SHARDS)) {
        Limits.check("the number of shards", header.varint(), Limits.MAX_SHARDS);
        shards = (int) header.varint();
      } else if (header.isVarint(ENDIANNESS) && header.varint() != 0) {
        throw FedstreamException.invalid(
            "the checkpoint is big-endian, which fedstream does not read");
      }
    }
    if (shards == 0) {
      throw noHeader();
    }
  }

  private static FedstreamException noHeader() {
    return V1Format.damaged("its index does not start with the header of a V2 checkpoint");
  }
}

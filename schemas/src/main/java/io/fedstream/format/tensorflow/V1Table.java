package io.fedstream.format.tensorflow;

import io.airlift.compress.MalformedInputException;
import io.airlift.compress.snappy.SnappyDecompressor;
import io.fedstream.format.Range;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * Reads the sorted table, in LevelDB's layout, that holds a V1 checkpoint or a V2 index.
 *
 * <pre>
 * file     data blocks, metaindex block (never read), index block, footer
 * block    entries, uint32 restart offsets, uint32 count of those; then the trailer
 * trailer  1 byte of compression, uint32 masked CRC32C of the block and that byte
 * entry    varints: key bytes shared with the last key, other key bytes, value bytes; key; value
 * footer   metaindex handle, index handle, zeros up to 40 bytes, uint64 magic
 * handle   varints: a block's offset, and its size without the trailer; the index's values
 * </pre>
 */
public final class V1Table {
  static final long MAGIC = 0xdb4775248b80fb57L;
  static final int FOOTER_BYTES = 48;
  static final int TRAILER_BYTES = 5;
  static final int UNCOMPRESSED = 0;

  private static final int SNAPPY = 1;

  // Snappy's densest element gives 64 bytes for 3.
  private static final int MAX_SNAPPY_RATIO = 22;

  /** Where a value lies: in a decompressed block or, without one, in the file. */
  record Value(@Nullable Bytes block, Range range) {
    Bytes in(Bytes file) {
      return range.in(block == null ? file : block);
    }

    /** A part of this value, given by its range within the value. */
    Value part(Range part) {
      return new Value(block, new Range(range.offset() + part.offset(), part.length()));
    }
  }

  /** A key: so many bytes of the key before it, and then its own. */
  record Key(long sharedLength, ByteReader own) {
    boolean isEmpty() {
      return sharedLength == 0 && !own.hasRemaining();
    }
  }

  interface Visitor {
    void entry(Key key, Value value);
  }

  private final Bytes file;
  private final List<Range> dataBlocks = new ArrayList<>();
  private long decompressedBytes;

  /** Reads the footer and the index. */
  public V1Table(Bytes file) {
    this.file = file;
    if (file.size() < FOOTER_BYTES) {
      throw V1Format.damaged(
          "it is truncated to " + file.size() + " bytes, less than the footer's " + FOOTER_BYTES);
    }
    if (!endsWithMagic(file)) {
      throw V1Format.damaged(
          "it does not end in the magic number, so it is truncated or its end was changed");
    }
    ByteReader footer = reader(file.slice(file.size() - FOOTER_BYTES, FOOTER_BYTES));
    footer.varint();
    footer.varint();
    Range index = readHandle(footer);
    // Never deferred: a file that fits this one's layout has only its data blocks checked.
    V1Checksum.checkNow(index, file);
    visitBlock(index, (key, handle) -> addDataBlock(handle.in(file)));
  }

  static ByteReader reader(Bytes bytes) {
    return new ByteReader(bytes, V1Format::damaged);
  }

  public static boolean endsWithMagic(Bytes file) {
    return file.size() >= Long.BYTES
        && file.numberAt(file.size() - Long.BYTES, Long.BYTES) == MAGIC;
  }

  /** Whether the file starts with the empty key, and its value with that byte. */
  static boolean firstValueStartsWith(Bytes file, int firstByte) {
    if (file.size() < 2 || file.numberAt(0, 2) != 0) {
      return false;
    }
    for (long position = 2; position < Math.min(file.size() - 1, Long.BYTES); position++) {
      if (file.byteAt(position) < 0x80) { // The last byte of the value's length.
        return file.byteAt(position + 1) == firstByte;
      }
    }
    return false;
  }

  static int masked(CRC32C crc) {
    return Integer.rotateRight((int) crc.getValue(), 15) + 0xa282ead8;
  }

  static Range checksumOf(Range block) {
    return new Range(block.end() + 1, Integer.BYTES);
  }

  public List<Range> dataBlocks() {
    return dataBlocks;
  }

  /** Whether any block that was visited so far was compressed. */
  boolean usesCompression() {
    return decompressedBytes > 0;
  }

  void visitEntries(Visitor visitor) {
    for (Range block : dataBlocks) {
      V1Checksum.checkInSweep(block, file);
      visitBlock(block, visitor);
    }
  }

  private void addDataBlock(Bytes handle) {
    // One block may hold nothing but the metadata.
    Limits.checkRoom("blocks", dataBlocks.size(), Limits.MAX_SLICES + 1L);
    Range block = readHandle(reader(handle));
    if (!dataBlocks.isEmpty()
        && block.offset() < dataBlocks.get(dataBlocks.size() - 1).end() + TRAILER_BYTES) {
      throw V1Format.damaged("its index lists blocks that overlap or are out of order");
    }
    dataBlocks.add(block);
  }

  private Range readHandle(ByteReader handle) {
    long offset = handle.varint();
    long length = handle.varint();
    long room = file.size() - FOOTER_BYTES - TRAILER_BYTES;
    if (offset < 0 || length < 0 || offset > room || length > room - offset) {
      throw V1Format.damaged("a block handle points outside the file, so bytes may be missing");
    }
    return new Range(offset, length);
  }

  private void visitBlock(Range block, Visitor visitor) {
    Value content = contentOf(block);
    ByteReader entries = reader(withoutRestarts(content.in(file)));
    while (entries.hasRemaining()) {
      long sharedKeyLength = entries.varint();
      long ownKeyLength = entries.varint();
      long valueLength = entries.varint();
      Key key = new Key(sharedKeyLength, entries.take(ownKeyLength, "a key"));
      Range value = Range.of(entries.take(valueLength, "an entry"));
      visitor.entry(key, content.part(value));
    }
  }

  private static Bytes withoutRestarts(Bytes block) {
    long countOffset = block.size() - Integer.BYTES;
    long entryBytes =
        countOffset < 0
            ? -1
            : countOffset - Integer.BYTES * block.numberAt(countOffset, Integer.BYTES);
    if (entryBytes < 0) {
      throw V1Format.damaged("a block is too short for its restart points");
    }
    return block.slice(0, entryBytes);
  }

  private Value contentOf(Range block) {
    int compression = file.byteAt(block.end());
    if (compression == UNCOMPRESSED) {
      return new Value(null, block);
    }
    if (compression != SNAPPY) {
      throw V1Format.damaged("a block has the unknown compression type " + compression);
    }
    Bytes content = decompress(block.in(file));
    return new Value(content, new Range(0, content.size()));
  }

  private Bytes decompress(Bytes block) {
    long claimed = reader(block).varint();
    if (claimed < 0 || claimed > block.size() * MAX_SNAPPY_RATIO) {
      throw V1Format.damaged(
          String.format(
              "a Snappy block of %s bytes claims to hold %s",
              block.size(), Long.toUnsignedString(claimed)));
    }
    decompressedBytes += Math.max(claimed, block.size());
    Limits.check(
        "the size of the checkpoint's Snappy blocks",
        decompressedBytes,
        Limits.MAX_DECOMPRESSED_BYTES);
    byte[] stored = block.toArray();
    byte[] content = new byte[(int) claimed];
    try {
      new SnappyDecompressor().decompress(stored, 0, stored.length, content, 0, content.length);
    } catch (MalformedInputException | IllegalArgumentException e) {
      throw V1Format.damaged("a Snappy block does not decompress");
    }
    return Bytes.wrap(content);
  }
}

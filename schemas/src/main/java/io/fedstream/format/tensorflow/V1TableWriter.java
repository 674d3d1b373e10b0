package io.fedstream.format.tensorflow;

import com.google.protobuf.ByteString;
import io.fedstream.format.Encoded;
import io.fedstream.format.Framing;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;

/** Streams a {@link V1Table}. Block sizes, restarts and index keys are TensorFlow's choices. */
final class V1TableWriter {
  private static final int BLOCK_BYTES = 256 << 10;
  private static final int DATA_RESTART_INTERVAL = 16;

  private record IndexEntry(ByteString key, Framing handle) {}

  private final OutputStream file;
  private final List<IndexEntry> index = new ArrayList<>();
  private long position;
  private Block block;

  V1TableWriter(OutputStream file) {
    this.file = file;
    block = new Block(file, DATA_RESTART_INTERVAL);
  }

  /** Keys must ascend as unsigned bytes. */
  void add(byte[] key, Encoded value) throws IOException {
    boolean oversize = key.length + value.size() >= 2L * BLOCK_BYTES;
    if (block.entries > 0 && (oversize || block.finishedSize() >= BLOCK_BYTES)) {
      index.add(new IndexEntry(ByteString.copyFrom(separator(block.lastKey, key)), finish(block)));
      block = new Block(file, DATA_RESTART_INTERVAL);
    }
    block.add(key, value);
  }

  /** Ends a table of at least one entry, and returns its size. */
  long finish() throws IOException {
    index.add(new IndexEntry(ByteString.copyFrom(successor(block.lastKey)), finish(block)));
    Framing footer = finish(new Block(file, 1));
    Block indexBlock = new Block(file, 1);
    for (IndexEntry entry : index) {
      indexBlock.add(entry.key().toByteArray(), Encoded.of(entry.handle()));
    }
    footer.raw(finish(indexBlock));
    footer.raw(new byte[V1Table.FOOTER_BYTES - Long.BYTES - footer.size()]);
    footer.fixed(V1Table.MAGIC, Long.BYTES).writeTo(file);
    return position + V1Table.FOOTER_BYTES;
  }

  /** Returns the block's handle. */
  private Framing finish(Block finished) throws IOException {
    Framing handle = new Framing().varint(position).varint(finished.finishedSize());
    position += finished.finishedSize() + V1Table.TRAILER_BYTES;
    finished.writeEnd();
    return handle;
  }

  /** A short key that is at least {@code last}, and below {@code next}. */
  private static byte[] separator(byte[] last, byte[] next) {
    int differs = Arrays.mismatch(last, next);
    boolean hasRoom =
        differs < Math.min(last.length, next.length)
            && Byte.toUnsignedInt(last[differs]) + 1 < Byte.toUnsignedInt(next[differs]);
    return hasRoom ? raisedAt(last, differs) : last;
  }

  /** A key starts with a zero byte in V1 and is UTF-8 in V2, so its first byte can be raised. */
  private static byte[] successor(byte[] last) {
    return last.length == 0 ? last : raisedAt(last, 0);
  }

  private static byte[] raisedAt(byte[] key, int index) {
    byte[] raised = Arrays.copyOf(key, index + 1);
    raised[index]++;
    return raised;
  }

  private static final class Block {
    private final CRC32C crc = new CRC32C();
    private final OutputStream out;
    private final int restartInterval;
    private final Framing restarts = new Framing().fixed(0, Integer.BYTES);
    private byte[] lastKey = {};
    private long entryBytes;
    private int entries;

    Block(OutputStream file, int restartInterval) {
      this.out = new CheckedOutputStream(file, crc);
      this.restartInterval = restartInterval;
    }

    void add(byte[] key, Encoded value) throws IOException {
      int shared = 0;
      if (entries % restartInterval != 0) {
        shared = Arrays.mismatch(lastKey, key);
      } else if (entries > 0) {
        restarts.fixed(entryBytes, Integer.BYTES);
      }
      Framing start = new Framing().varint(shared).varint(key.length - shared).varint(value.size());
      start.raw(Arrays.copyOfRange(key, shared, key.length)).writeTo(out);
      value.source().writeTo(out);
      entryBytes += start.size() + value.size();
      entries++;
      lastKey = key;
    }

    long finishedSize() {
      return entryBytes + restarts.size() + Integer.BYTES;
    }

    void writeEnd() throws IOException {
      new Framing()
          .raw(restarts)
          .fixed(restarts.size() / Integer.BYTES, Integer.BYTES)
          .fixed(V1Table.UNCOMPRESSED, 1)
          .writeTo(out);
      new Framing().fixed(V1Table.masked(crc), Integer.BYTES).writeTo(out);
    }
  }
}

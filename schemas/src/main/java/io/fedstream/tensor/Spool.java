package io.fedstream.tensor;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Keeps blocks of bytes, on the heap or in a temporary file. Safe for many threads.
 *
 * <p>The file loses its name at once where the system allows that, so even a killed process leaves
 * nothing behind. Its space is freed by {@link #close}, or else when the spool is collected.
 */
public final class Spool implements AutoCloseable {
  /** Blocks take whole units, so that a freed place suits others of about that size. */
  private static final int UNIT = 4096;

  /** Bytes that were added. */
  public interface Block {
    int length();

    /** The array must not be changed. */
    byte[] read();

    /** Gives up the block's place, once. It must not be read afterwards. */
    void free();
  }

  /** The temporary file failed, which says nothing about the bytes in it. */
  public static final class Failure extends FedstreamException {
    private static final long serialVersionUID = 1L;

    private Failure(String message, IOException cause) {
      super(Code.RESOURCE_EXHAUSTED, message, cause);
    }
  }

  /** Null on the heap. */
  private final @Nullable Path folder;

  private final AtomicLong blocksAdded = new AtomicLong();
  private final Map<Long, Deque<Long>> freePlacesBySize = new HashMap<>();
  private @Nullable RandomAccessFile file;
  private @Nullable File undeleted;
  private long end;
  private boolean isClosed;

  private Spool(@Nullable Path folder) {
    this.folder = folder;
  }

  public static Spool onHeap() {
    return new Spool(null);
  }

  public static Spool inFile() {
    return inFolder(Path.of(System.getProperty("java.io.tmpdir")));
  }

  public static Spool inFolder(Path folder) {
    return new Spool(folder);
  }

  /** On the heap, if that many bytes take at most an eighth of it. */
  public static Spool suiting(long bytes) {
    return bytes > Runtime.getRuntime().maxMemory() / 8 ? inFile() : onHeap();
  }

  /** The blocks, end to end. */
  public static Bytes join(List<Block> blocks) {
    int[] lengths = blocks.stream().mapToInt(Block::length).toArray();
    return Bytes.paged(lengths, index -> blocks.get(index).read());
  }

  public boolean usesFile() {
    return folder != null;
  }

  public long blocksAdded() {
    return blocksAdded.get();
  }

  /** May keep the array. */
  public Block add(byte[] bytes) {
    blocksAdded.incrementAndGet();
    return usesFile() ? write(bytes) : new OnHeap(bytes);
  }

  @Override
  public synchronized void close() {
    isClosed = true;
    try {
      if (file != null) {
        file.close();
      }
      if (undeleted != null) {
        Files.deleteIfExists(undeleted.toPath());
      }
    } catch (IOException e) {
      throw failure(e);
    }
  }

  private synchronized Block write(byte[] bytes) {
    Long place = freePlaces(bytes.length).poll();
    if (place == null) {
      place = end;
      end += roomFor(bytes.length);
    }
    try {
      at(place).write(bytes);
    } catch (IOException e) {
      throw failure(e);
    }
    return new InFile(place, bytes.length);
  }

  private Deque<Long> freePlaces(int length) {
    return freePlacesBySize.computeIfAbsent(roomFor(length), unused -> new ArrayDeque<>());
  }

  private static long roomFor(int length) {
    return ((long) length + UNIT - 1) / UNIT * UNIT;
  }

  // Not a FileChannel, which one interrupted reader would close for all.
  private RandomAccessFile at(long position) throws IOException {
    if (isClosed) {
      throw new FedstreamException(Code.FAILED_PRECONDITION, "the bytes were read after close");
    }
    if (file == null) {
      File path = Files.createTempFile(folder, "fedstream-", ".spool").toFile();
      file = new RandomAccessFile(path, "rw");
      if (!path.delete()) {
        path.deleteOnExit();
        undeleted = path;
      }
    }
    file.seek(position);
    return file;
  }

  private FedstreamException failure(IOException e) {
    String place = String.valueOf(folder);
    boolean isDefault = Path.of(place).equals(Path.of(System.getProperty("java.io.tmpdir")));
    return new Failure(
        "cannot keep a temporary file in "
            + Text.quote(place)
            + (isDefault ? ", which -Djava.io.tmpdir sets: " : ": ")
            + Text.printable(e.toString()),
        e);
  }

  private static final class OnHeap implements Block {
    private final byte[] bytes;

    OnHeap(byte[] bytes) {
      this.bytes = bytes;
    }

    @Override
    public int length() {
      return bytes.length;
    }

    @Override
    public byte[] read() {
      return bytes;
    }

    @Override
    public void free() {}
  }

  private final class InFile implements Block {
    private final long place;
    private final int length;

    InFile(long place, int length) {
      this.place = place;
      this.length = length;
    }

    @Override
    public int length() {
      return length;
    }

    @Override
    public byte[] read() {
      byte[] bytes = new byte[length];
      synchronized (Spool.this) {
        try {
          at(place).readFully(bytes);
        } catch (IOException e) {
          throw failure(e);
        }
      }
      return bytes;
    }

    @Override
    public void free() {
      synchronized (Spool.this) {
        freePlaces(length).push(place);
      }
    }
  }
}

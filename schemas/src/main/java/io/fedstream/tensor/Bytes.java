package io.fedstream.tensor;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.ObjIntConsumer;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * An immutable view over one or many arrays, which may exceed 2 GiB. Nothing is copied on the way
 * in, so an array must not change once it is wrapped. Views are equal when their bytes are.
 */
@PublicApi
public final class Bytes {
  private static final int MAX_ARRAY = Integer.MAX_VALUE - 8;
  private static final int JOINED_PAGE = 1 << 18;
  private static final byte[] NO_ARRAY = {};
  private static final Bytes EMPTY = wrap(NO_ARRAY);

  // The offset counts from the start of the pages or, where there are none, of the array.
  private final byte[] array;
  private final @Nullable Pages pages;
  private final long offset;
  private final long size;

  private Bytes(byte[] array, @Nullable Pages pages, long offset, long size) {
    this.array = array;
    this.pages = pages;
    this.offset = offset;
    this.size = size;
  }

  public static Bytes wrap(byte[] array) {
    return new Bytes(array, null, 0, array.length);
  }

  public static Bytes wrap(byte[] array, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, array.length);
    return new Bytes(array, null, offset, length);
  }

  /** Shares the string's arrays. Only a string that lies outside the heap is copied. */
  public static Bytes wrap(ByteString string) {
    return join(ByteStringParts.of(string));
  }

  public static Bytes concat(List<byte[]> parts) {
    return parts.size() == 1 ? wrap(parts.get(0)) : join(parts.stream().map(Bytes::wrap).toList());
  }

  /**
   * Loads each page when it is needed, and remembers the last few. A page may be asked for again,
   * and must then have the same bytes. Whatever the loader throws reaches the caller unchanged.
   */
  @InternalApi
  public static Bytes paged(int[] pageLengths, IntFunction<byte[]> loadPage) {
    return over(Pages.keepingLast(pageLengths, loadPage));
  }

  /** Fills a page, given with its index, whenever it is needed. It holds on to none. */
  @InternalApi
  public static Bytes computed(long size, int pageSize, ObjIntConsumer<byte[]> fillPage) {
    int[] lengths = new int[Math.toIntExact((size + pageSize - 1) / pageSize)];
    Arrays.setAll(lengths, index -> (int) Math.min(pageSize, size - (long) index * pageSize));
    IntFunction<byte[]> compute =
        index -> {
          byte[] page = new byte[lengths[index]];
          fillPage.accept(page, index);
          return page;
        };
    return over(Pages.keepingWeakly(lengths, compute));
  }

  /** The views end to end. They are copied as they are read. */
  @InternalApi
  public static Bytes joined(List<Bytes> views) {
    NavigableMap<Long, Bytes> byStart = new TreeMap<>();
    long size = 0;
    for (Bytes view : views) {
      byStart.put(size, view); // Replaces an empty one.
      size += view.size;
    }
    return computed(
        size,
        JOINED_PAGE,
        (page, index) -> {
          for (int done = 0; done < page.length; ) {
            long position = (long) index * JOINED_PAGE + done;
            var view = Objects.requireNonNull(byStart.floorEntry(position));
            long from = position - view.getKey();
            int count = (int) Math.min(page.length - done, view.getValue().size - from);
            view.getValue().copyTo(from, page, done, count);
            done += count;
          }
        });
  }

  /** Reads the file on demand, with no handle left open. A pipe is read whole, at once. */
  public static Bytes of(Path file) {
    return FileBytes.of(file);
  }

  private static Bytes join(List<Bytes> arrays) {
    if (arrays.size() == 1) {
      return arrays.get(0);
    }
    return over(
        new Pages(arrays.stream().mapToInt(part -> (int) part.size).toArray(), arrays::get));
  }

  private static Bytes over(Pages pages) {
    return new Bytes(NO_ARRAY, pages, 0, pages.size());
  }

  @Nullable Pages pages() {
    return pages;
  }

  Bytes withPages(Pages same) {
    return new Bytes(NO_ARRAY, same, offset, size);
  }

  public long size() {
    return size;
  }

  public Bytes slice(long from, long length) {
    Objects.checkFromIndexSize(from, length, size);
    return new Bytes(array, pages, offset + from, length);
  }

  /**
   * The longest contiguous run that starts at the position: a little-endian heap buffer that shares
   * this view's array, and must not be written to. It is empty only at the end of the view.
   */
  @InternalApi
  public ByteBuffer run(long position) {
    Bytes run = contiguous(position);
    return ByteBuffer.wrap(run.array, (int) run.offset, (int) run.size)
        .slice()
        .order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Gives each {@link #run} in order. None is empty. */
  @InternalApi
  public void forEachRun(Consumer<ByteBuffer> action) {
    for (long position = 0; position < size; ) {
      ByteBuffer run = run(position);
      position += run.remaining();
      action.accept(run);
    }
  }

  /** Runs the check over this view: at once, unless a {@link Sweep} defers it. */
  @InternalApi
  public void check(Sweep.Check check) {
    if (pages == null || !pages.defer(offset, offset + size, check)) {
      forEachRun(check::update);
      check.verify();
    }
  }

  /** The byte at the position, from 0 to 255. */
  @InternalApi
  public int byteAt(long position) {
    return (int) numberAt(position, 1);
  }

  /** The unsigned little-endian number of 1 to 8 bytes that starts at the position. */
  @InternalApi
  public long numberAt(long position, int width) {
    Objects.checkIndex(width - 1, Long.BYTES);
    Objects.checkFromIndexSize(position, width, size);
    Bytes run = contiguous(position);
    if (run.size < width) {
      run = wrap(slice(position, width).toArray());
    }
    long number = 0;
    for (int i = 0; i < width; i++) {
      number |= (run.array[(int) run.offset + i] & 0xffL) << (Byte.SIZE * i);
    }
    return number;
  }

  public void copyTo(long position, byte[] target, int offset, int length) {
    Objects.checkFromIndexSize(position, length, size);
    for (int done = 0; done < length; ) {
      Bytes run = contiguous(position + done);
      int count = (int) Math.min(run.size, length - done);
      System.arraycopy(run.array, (int) run.offset, target, offset + done, count);
      done += count;
    }
  }

  /** Whether the bytes at the position equal that part of the array. */
  @InternalApi
  public boolean matches(long position, byte[] expected, int offset, int length) {
    if (position < 0 || length > size - position) {
      return false;
    }
    for (int done = 0; done < length; ) {
      Bytes run = contiguous(position + done);
      int count = (int) Math.min(run.size, length - done);
      int from = (int) run.offset;
      int to = offset + done;
      if (!Arrays.equals(run.array, from, from + count, expected, to, to + count)) {
        return false;
      }
      done += count;
    }
    return true;
  }

  /** A copy. */
  public byte[] toArray() {
    checkFitsArray();
    byte[] copy = new byte[(int) size];
    copyTo(0, copy, 0, copy.length);
    return copy;
  }

  /** Shares this view's arrays. */
  public ByteString toByteString() {
    checkFitsArray();
    List<ByteString> parts = new ArrayList<>();
    forEachRun(run -> parts.add(UnsafeByteOperations.unsafeWrap(run)));
    return ByteString.copyFrom(parts);
  }

  public void writeTo(OutputStream out) throws IOException {
    for (long position = 0; position < size; ) {
      Bytes run = contiguous(position);
      out.write(run.array, (int) run.offset, (int) run.size);
      position += run.size;
    }
  }

  private void checkFitsArray() {
    if (size > MAX_ARRAY) {
      throw FedstreamException.invalid(
          size + " bytes do not fit in one array, whose limit is " + MAX_ARRAY);
    }
  }

  /** The rest of the array that holds the position, as far as this view goes. */
  private Bytes contiguous(long position) {
    Objects.checkFromToIndex(position, size, size);
    long remaining = size - position;
    if (pages == null) {
      return new Bytes(array, null, offset + position, remaining);
    }
    return remaining == 0 ? EMPTY : pages.restOfPage(offset + position, remaining);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    if (!(other instanceof Bytes that) || size != that.size) {
      return false;
    }
    for (long position = 0; position < size; ) {
      Bytes run = contiguous(position);
      if (!that.matches(position, run.array, (int) run.offset, (int) run.size)) {
        return false;
      }
      position += run.size;
    }
    return true;
  }

  @Override
  public int hashCode() {
    CRC32C crc = new CRC32C();
    forEachRun(crc::update);
    return (int) crc.getValue();
  }

  @Override
  public String toString() {
    return size + " bytes";
  }
}

package io.fedstream.format;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import java.util.ArrayList;
import java.util.List;

/** A copy of the bytes that decide a file's layout: all but its tensor data. */
public final class Skeleton {
  /** Matches no file. */
  public static final Skeleton NONE = new Skeleton(-1, List.of(), new byte[0]);

  private final long fileSize;
  private final List<Range> ranges;
  private final byte[] bytes;

  private Skeleton(long fileSize, List<Range> ranges, byte[] bytes) {
    this.fileSize = fileSize;
    this.ranges = ranges;
    this.bytes = bytes;
  }

  /** Copies everything outside the data, whose ranges must ascend. */
  public static Skeleton around(List<Range> data, Bytes file) {
    List<Range> ranges = new ArrayList<>();
    long position = 0;
    for (Range skipped : data) {
      ranges.add(new Range(position, skipped.offset() - position));
      position = skipped.end();
    }
    ranges.add(new Range(position, file.size() - position));
    long size = ranges.stream().mapToLong(Range::length).sum();
    if (size > Limits.MAX_HEADER_BYTES) {
      return NONE;
    }
    byte[] bytes = new byte[(int) size];
    int filled = 0;
    for (Range range : ranges) {
      file.copyTo(range.offset(), bytes, filled, (int) range.length());
      filled += (int) range.length();
    }
    return new Skeleton(file.size(), ranges, bytes);
  }

  public boolean matches(Bytes file) {
    if (file.size() != fileSize) {
      return false;
    }
    int compared = 0;
    for (Range range : ranges) {
      if (!file.matches(range.offset(), bytes, compared, (int) range.length())) {
        return false;
      }
      compared += (int) range.length();
    }
    return true;
  }
}

package io.fedstream.wire;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The {@code chunk} header: {@code index/count}, from 0. */
public record Chunk(int index, int count) {
  /** What we put in one record. With key and headers it fits a broker's default limit. */
  public static final int BYTES = 900_000;

  public static final int MAX_COUNT = 100_000;

  /** Of an update or a model. */
  public static final long MAX_TOTAL_BYTES = (long) BYTES * MAX_COUNT;

  public static final Chunk WHOLE = new Chunk(0, 1);

  private static final Pattern FORM = Pattern.compile("(\\d{1,18}) */ *(\\d{1,18})");

  public static Chunk parse(String header) {
    Matcher matcher = FORM.matcher(header.strip());
    if (!matcher.matches()) {
      throw FedstreamException.invalid(
          "the chunk header must look like 0/4, but is " + Text.quote(header));
    }
    long index = Long.parseLong(matcher.group(1));
    long count = Long.parseLong(matcher.group(2));
    if (count > MAX_COUNT) {
      throw FedstreamException.invalid(
          "the upload has " + count + " chunks, and the limit is " + MAX_COUNT);
    }
    if (index >= count) {
      throw FedstreamException.invalid(
          "chunk " + index + "/" + count + " does not exist: chunks are numbered from 0");
    }
    return new Chunk((int) index, (int) count);
  }

  /** How many chunks carry this many bytes. Nothing still takes one. */
  public static int countFor(long bytes) {
    return Math.toIntExact(Math.max(1, (bytes + BYTES - 1) / BYTES));
  }

  @Override
  public String toString() {
    return index + "/" + count;
  }
}

package io.fedstream.client.broker;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.wire.Oversize;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.utils.ByteUtils;
import org.jspecify.annotations.Nullable;

/**
 * Key, value and headers of one record, each measured before it is allocated. Of an {@link
 * Oversize} record only a short key and the first short headers are kept, to address a receipt.
 *
 * <pre>
 * key length, key, value length, value, header count, (name length, name, length, value)...
 * </pre>
 *
 * Numbers are zigzag varints, and a negative length stands for null.
 */
final class RecordFields {
  private static final int KEPT_BYTES = 1024;
  private static final int KEPT_HEADERS = 100;

  private final InputStream in;
  private final List<Header> headers = new ArrayList<>();
  private byte @Nullable [] key;
  private byte @Nullable [] value;
  private long headRoom;
  private boolean isOversize;

  /** A broker that admits larger batches than the limits has bounded their size itself. */
  RecordFields(InputStream in, int batchBytes) throws IOException {
    this.in = in;
    headRoom = Math.max(Oversize.MAX_HEAD_BYTES, 2L * batchBytes);
    key = headField();
    int length = ByteUtils.readVarint(in);
    isOversize |= length > Math.max(Oversize.MAX_VALUE_BYTES, 2L * batchBytes);
    value = isOversize ? skip(in, length) : read(length);
    readHeaders();
    if (isOversize) {
      value = null;
      key = isShort(key) ? key : null;
      headers.removeIf(h -> h.key().length() > KEPT_BYTES || !isShort(h.value()));
      headers.subList(Math.min(KEPT_HEADERS, headers.size()), headers.size()).clear();
      headers.add(new RecordHeader(Oversize.HEADER, new byte[0]));
    }
  }

  static void skipAll(InputStream in) throws IOException {
    skip(in, ByteUtils.readVarint(in));
    skip(in, ByteUtils.readVarint(in));
    skipHeaders(in, ByteUtils.readVarint(in));
  }

  byte @Nullable [] key() {
    return key;
  }

  byte @Nullable [] value() {
    return value;
  }

  List<Header> headers() {
    return headers;
  }

  private void readHeaders() throws IOException {
    int count = ByteUtils.readVarint(in);
    charge((long) count * Oversize.BYTES_PER_HEADER);
    int done = 0;
    for (; done < count && (!isOversize || done < KEPT_HEADERS); done++) {
      byte[] name = headField();
      byte[] content = headField();
      String text = name == null ? null : new String(name, UTF_8);
      if (text != null && !text.equals(Oversize.HEADER)) {
        headers.add(new RecordHeader(text, content));
      }
    }
    skipHeaders(in, count - done);
  }

  private byte @Nullable [] headField() throws IOException {
    int length = ByteUtils.readVarint(in);
    charge(length);
    return isOversize && length > KEPT_BYTES ? skip(in, length) : read(length);
  }

  private void charge(long bytes) {
    headRoom -= Math.max(0, bytes);
    isOversize |= headRoom < 0;
  }

  private byte @Nullable [] read(int length) throws IOException {
    if (length < 0) {
      return null;
    }
    byte[] bytes = new byte[length];
    if (length > 0 && in.readNBytes(bytes, 0, length) < length) {
      throw new EOFException("the batch ends within a record");
    }
    return bytes;
  }

  private static boolean isShort(byte @Nullable [] bytes) {
    return bytes != null && bytes.length <= KEPT_BYTES;
  }

  private static void skipHeaders(InputStream in, int count) throws IOException {
    for (long field = 0; field < 2L * count; field++) {
      skip(in, ByteUtils.readVarint(in));
    }
  }

  /** Returns null, which stands in for what was skipped. */
  private static byte @Nullable [] skip(InputStream in, int length) throws IOException {
    in.skipNBytes(length);
    return null;
  }
}

package io.fedstream.round.machine;

import static java.util.Map.entry;

import com.google.common.io.ByteStreams;
import com.google.common.io.CountingOutputStream;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.io.OutputStream;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.function.IOConsumer;
import org.apache.commons.io.function.Uncheck;

/**
 * A result or a manifest on its way to Kafka. Every chunk names the digest and the number of
 * chunks, so the content is written twice, first only to learn those, and is never held whole.
 */
public final class ChunkedFile {

  private final IOConsumer<OutputStream> content;
  private final String sha256;
  private final long size;

  /** {@code content} writes the same bytes each time. */
  public ChunkedFile(IOConsumer<OutputStream> content) {
    this.content = content;
    MessageDigest digest = Sha256.newDigest();
    var counted =
        new CountingOutputStream(new DigestOutputStream(ByteStreams.nullOutputStream(), digest));
    stream(counted);
    this.size = counted.getCount();
    this.sha256 = Sha256.hex(digest);
  }

  public String sha256() {
    return sha256;
  }

  public long size() {
    return size;
  }

  /** {@code type} is that of a model, an optimiser's state or a request. */
  public void appendResult(OutputLog log, String task, long round, String type, String format) {
    appendTo(
        log,
        Topic.RESULTS,
        type.equals(Headers.TYPE_MODEL) ? "result" : type,
        task,
        round,
        List.of(entry(Headers.TYPE, type), entry(Headers.FORMAT, format)));
  }

  /** {@code kind} goes into each chunk's id. */
  public void appendTo(
      OutputLog log,
      Topic topic,
      String kind,
      String task,
      long round,
      List<Map.Entry<String, String>> extra) {
    stream(
        new OutputStream() {
          private long written;
          private byte[] chunk = new byte[0];

          @Override
          public void write(int value) {
            write(new byte[] {(byte) value}, 0, 1);
          }

          @Override
          public void write(byte[] bytes, int offset, int length) {
            for (int done = 0; done < length; ) {
              int at = (int) (written % Chunk.BYTES);
              if (at == 0) {
                chunk = new byte[(int) Math.min(Chunk.BYTES, size - written)];
              }
              int count = Math.min(length - done, chunk.length - at);
              System.arraycopy(bytes, offset + done, chunk, at, count);
              done += count;
              written += count;
              if (at + count == chunk.length) {
                int index = (int) ((written - 1) / Chunk.BYTES);
                List<Map.Entry<String, String>> headers = headers(kind, task, round, index);
                headers.addAll(extra);
                log.append(new OutRecord(topic, null, task, chunk, headers));
              }
            }
          }
        });
  }

  private List<Map.Entry<String, String>> headers(String kind, String task, long round, int index) {

    return new ArrayList<>(
        List.of(
            entry(Headers.TASK, task),
            entry(Headers.ROUND, Long.toString(round)),
            entry(Headers.CHUNK, new Chunk(index, Chunk.countFor(size)).toString()),
            entry(Headers.SHA256, sha256),
            entry(Headers.ID, Reports.id(task, Long.toString(round), kind + "/" + index))));
  }

  private void stream(OutputStream out) {
    Uncheck.accept(content, out);
  }
}

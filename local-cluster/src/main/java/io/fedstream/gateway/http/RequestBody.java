package io.fedstream.gateway.http;

import com.google.common.base.Throwables;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import io.github.bucket4j.Bucket;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeoutException;

/** Reads a request's body within its limits, for as long as its token is valid. */
public final class RequestBody {
  private final Call call;
  private final InputStream in;
  private final Bucket allowance;
  private final String what;
  private final long maxBytes;
  private long count;

  RequestBody(Call call, InputStream in, Bucket allowance, String what, long maxBytes) {
    this.call = call;
    this.in = in;
    this.allowance = allowance;
    this.what = what;
    this.maxBytes = maxBytes;
    checkSize(call.length());
    if (call.length() > 0 && !allowance.estimateAbilityToConsume(call.length()).canBeConsumed()) {
      throw overAllowance(call.length());
    }
  }

  /** Returns how many bytes it read: at least one, or -1 at the end. */
  public int read(byte[] buffer, int offset, int length) {
    int read;
    try {
      do {
        read = in.read(buffer, offset, length);
      } while (read == 0);
    } catch (IOException | RuntimeException e) {
      throw Throwables.getCausalChain(e).stream().anyMatch(TimeoutException.class::isInstance)
          ? new Problem(408, Code.UNAVAILABLE, "no more of " + what + " came for too long")
              .withHeader("Connection", "close")
          : Problem.malformed("the connection broke after " + count + " bytes of " + what);
    }
    call.requireValid();
    if (read > 0) {
      count += read;
      checkSize(count);
      if (!allowance.tryConsume(read)) {
        throw overAllowance(read);
      }
    }
    return read;
  }

  /** Fewer only at the end. */
  public byte[] read(int most) {
    byte[] bytes =
        new byte[(int) (call.length() < 0 ? most : Math.min(most, call.length() - count))];
    int filled = 0;
    for (int read = 0; read >= 0 && filled < bytes.length; filled += Math.max(0, read)) {
      read = read(bytes, filled, bytes.length - filled);
    }
    return filled == bytes.length ? bytes : Arrays.copyOf(bytes, filled);
  }

  /** All of it, by way of the spool. */
  public Bytes readInto(Spool spool) {
    List<Spool.Block> blocks = new ArrayList<>();
    for (byte[] block = read(Chunk.BYTES); block.length > 0; block = read(Chunk.BYTES)) {
      blocks.add(spool.add(block));
    }
    return Spool.join(blocks);
  }

  /** For a body that has reached its limit: throws if there is more. */
  public void requireEnd() {
    read(new byte[1], 0, 1);
  }

  private void checkSize(long bytes) {
    if (bytes > maxBytes) {
      throw Problem.tooLarge(
          what + " has at least " + bytes + " bytes, and the limit is " + maxBytes);
    }
  }

  private Problem overAllowance(long bytes) {
    long nanos = allowance.estimateAbilityToConsume(bytes).getNanosToWaitForRefill();
    return Problem.overQuota("the token has sent as many bytes as it may in an hour")
        .retryAfter(Collections.min(List.of(Duration.ofNanos(nanos), Duration.ofHours(1))));
  }
}

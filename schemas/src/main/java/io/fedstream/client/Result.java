package io.fedstream.client;

import io.fedstream.PublicApi;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.format.Formats;
import io.fedstream.proto.ResultSummary;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import java.util.Map;

/**
 * A completed round's checkpoint: whole, and checked against its digest. One that exceeds an eighth
 * of the heap lies in a temporary file. It outlives its {@link Coordinator}.
 */
@PublicApi
public final class Result implements AutoCloseable {
  private final RoundId round;
  private final ResultSummary summary;
  private final Bytes bytes;
  private final Spool spool;

  Result(RoundId round, ResultSummary summary, Bytes bytes, Spool spool) {
    this.round = round;
    this.summary = summary;
    this.bytes = bytes;
    this.spool = spool;
  }

  public String task() {
    return round.task();
  }

  public long round() {
    return round.number();
  }

  /** The name of the file format, such as {@code safetensors}. */
  public String format() {
    return summary.getFormat();
  }

  public String sha256() {
    return summary.getSha256();
  }

  public Bytes bytes() {
    return bytes;
  }

  /** Parses the checkpoint on each call. */
  public Map<String, Tensor> tensors() {
    return Formats.named(format()).read(bytes);
  }

  /**
   * Frees the temporary file, if there is one, without waiting for the garbage collector. Bytes and
   * tensors must not be read afterwards.
   */
  @Override
  public void close() {
    spool.close();
  }
}

package io.fedstream.client.gateway;

import io.fedstream.FedstreamException;
import io.fedstream.client.Progress;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import okhttp3.HttpUrl;
import okhttp3.Request;
import okhttp3.Response;

/** Fetches one model, and goes on from where a broken connection left it. For one thread. */
final class Download {
  private final Spool spool;
  private final Progress progress;
  private final List<Spool.Block> blocks = new ArrayList<>();
  private long held;

  private Download(Spool spool, Progress progress) {
    this.spool = spool;
    this.progress = progress;
  }

  /** The file at {@code url} must never change. */
  static Bytes fetch(
      GatewayHttp http, HttpUrl.Builder url, String sha256, Spool spool, Progress progress) {
    Download download = new Download(spool, progress);
    Bytes whole =
        http.retrying(() -> http.once(download.request(url), download::read), () -> download.held);
    if (!Sha256.of(whole).equals(sha256)) {
      throw new FedstreamException(
          Code.DATA_LOSS, "the model that the gateway sent does not have the sha256 " + sha256);
    }
    return whole;
  }

  private Request.Builder request(HttpUrl.Builder url) {
    Request.Builder request =
        new Request.Builder().url(url.build()).header("Accept-Encoding", "identity");
    return held == 0 ? request : request.header("Range", "bytes=" + held + "-");
  }

  private Bytes read(Response response) throws IOException {
    if (response.code() != 206) { // A proxy may drop the range.
      blocks.forEach(Spool.Block::free);
      blocks.clear();
      held = 0;
    }
    long total = held + response.body().contentLength();
    InputStream in = response.body().byteStream();
    byte[] block;
    do {
      block = in.readNBytes(Chunk.BYTES);
      Limits.check("the size of a model", held + block.length, Chunk.MAX_TOTAL_BYTES);
      if (block.length > 0) {
        blocks.add(spool.add(block));
      }
      held += block.length;
      progress.report(held, total < 0 ? held : total);
    } while (block.length == Chunk.BYTES && held != total);
    return Spool.join(blocks);
  }
}

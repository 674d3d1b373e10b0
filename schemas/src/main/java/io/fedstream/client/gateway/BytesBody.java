package io.fedstream.client.gateway;

import io.fedstream.client.Progress;
import io.fedstream.tensor.Bytes;
import java.io.IOException;
import okhttp3.MediaType;
import okhttp3.RequestBody;
import okio.BufferedSink;

/** Part of a file as the body of a request. It tells how far into the file it has written. */
final class BytesBody extends RequestBody {
  private static final int STEP = 1 << 18;

  private final MediaType type;
  private final Bytes file;
  private final long from;
  private final long to;
  private final Progress progress;

  BytesBody(String type, Bytes file, long from, long to, Progress progress) {
    this.type = MediaType.get(type);
    this.file = file;
    this.from = from;
    this.to = to;
    this.progress = progress;
  }

  @Override
  public MediaType contentType() {
    return type;
  }

  @Override
  public long contentLength() {
    return to - from;
  }

  @Override
  public void writeTo(BufferedSink sink) throws IOException {
    for (long done = from; done < to; done += STEP) {
      long count = Math.min(STEP, to - done);
      file.slice(done, count).writeTo(sink.outputStream());
      progress.report(done + count, file.size());
    }
  }
}

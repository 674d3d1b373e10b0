package io.fedstream.gateway.api;

import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.commons.io.IOUtils;
import org.eclipse.jetty.http.ByteRange;
import org.eclipse.jetty.http.QuotedCSV;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.Callback;
import org.eclipse.jetty.util.IteratingNestedCallback;
import org.slf4j.LoggerFactory;

/**
 * A model on the gateway's disk, which any number of sites read at their own pace. The file has no
 * name where the system allows that, so even a killed gateway leaves nothing behind.
 */
final class ModelFile {
  private static final int BLOCK_BYTES = 32 << 10;

  private final FileChannel channel;
  private final long size;
  private final String etag;
  private final String format;
  private final AtomicInteger users = new AtomicInteger(1);

  ModelFile(Path folder, Bytes model, String sha256, String format) {
    this.size = model.size();
    this.etag = '"' + sha256 + '"';
    this.format = format;
    this.channel = write(folder, model);
  }

  /** The file goes once its maker has called this, and its last download has ended. */
  void release() {
    if (users.decrementAndGet() == 0) {
      IOUtils.closeQuietly(channel);
    }
  }

  Reply reply(Call call) {
    Map<String, String> headers =
        Map.of(
            "ETag",
            etag,
            "Fedstream-Format",
            format,
            "Accept-Ranges",
            "bytes",
            "Cache-Control",
            "private, no-cache");
    if (call.header("If-None-Match").stream()
        .flatMap(tags -> new QuotedCSV(true, tags).getValues().stream())
        .anyMatch(tag -> tag.equals("*") || tag.equals(etag) || tag.equals("W/" + etag))) {
      return Reply.empty(304).with(headers).with("Content-Length", size);
    }
    Optional<ByteRange> range = range(call);
    long from = range.map(ByteRange::first).orElse(0L);
    long length = range.map(ByteRange::getLength).orElse(size);
    if (users.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
      throw Problem.unavailable("the gateway has more models in use than it has room for");
    }
    Reply whole =
        new Reply(
                range.isPresent() ? 206 : 200,
                headers,
                (response, done) ->
                    new Sending(
                            call,
                            response,
                            from,
                            call.isHead() ? from : from + length,
                            Callback.from(this::release, done))
                        .iterate())
            .with("Content-Type", "application/octet-stream")
            .with("Content-Length", length);
    return range.map(part -> whole.with("Content-Range", part.toHeaderValue(size))).orElse(whole);
  }

  /** Empty for the whole file, which also answers a request for several parts. */
  private Optional<ByteRange> range(Call call) {
    Optional<String> asked =
        call.header("Range").filter(range -> range.startsWith("bytes=") && !range.contains(","));
    if (asked.isEmpty() || !call.header("If-Range").orElse(etag).equals(etag)) {
      return Optional.empty();
    }
    return Optional.of(
        ByteRange.parse(List.of(asked.get()), size).stream()
            .findFirst()
            .orElseThrow(
                () ->
                    new Problem(416, Code.OUT_OF_RANGE, "the file has " + size + " bytes")
                        .withHeader("Content-Range", "bytes */" + size)));
  }

  private static FileChannel write(Path folder, Bytes model) {
    FileChannel channel = null;
    try {
      channel =
          FileChannel.open(
              Files.createTempFile(folder, "fedstream-", ".model"),
              StandardOpenOption.READ,
              StandardOpenOption.WRITE,
              StandardOpenOption.DELETE_ON_CLOSE);
      model.writeTo(Channels.newOutputStream(channel));
      return channel;
    } catch (IOException e) {
      IOUtils.closeQuietly(channel);
      LoggerFactory.getLogger(ModelFile.class)
          .warn("Could not keep a model in {}: {}", folder, e.toString());
      throw Problem.unavailable("the gateway cannot write to its disk");
    }
  }

  /** Writes a block whenever the site has taken the last, for as long as its token is valid. */
  private final class Sending extends IteratingNestedCallback {
    private final Call call;
    private final Response response;
    private final long end;
    private final ByteBuffer block;
    private long position;
    private boolean hasEnded;

    Sending(Call call, Response response, long from, long end, Callback done) {
      super(done);
      this.call = call;
      this.response = response;
      this.position = from;
      this.end = end;
      this.block = ByteBuffer.allocate((int) Math.min(BLOCK_BYTES, end - from));
    }

    /** Or else the disk would be read on the thread that serves every socket. */
    @Override
    public InvocationType getInvocationType() {
      return InvocationType.BLOCKING;
    }

    @Override
    protected Action process() throws IOException {
      if (hasEnded) {
        return Action.SUCCEEDED;
      }
      call.requireValid();
      block.clear().limit((int) Math.min(block.capacity(), end - position));
      while (block.hasRemaining()) {
        if (channel.read(block, position + block.position()) < 0) {
          throw new EOFException();
        }
      }
      position += block.position();
      hasEnded = position == end;
      response.write(hasEnded, block.flip(), this);
      return Action.SCHEDULED;
    }
  }
}

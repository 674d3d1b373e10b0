package io.fedstream.format;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Sweep;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.Inflater;
import java.util.zip.InflaterInputStream;
import java.util.zip.ZipEntry;
import org.apache.commons.compress.archivers.zip.ZipArchiveEntry;
import org.apache.commons.compress.archivers.zip.ZipFile;

/**
 * A file in a zip archive: where its bytes lie, and what they unpack to.
 *
 * @param kind what errors call the archive, as in "npz"
 */
public record ZipMember(
    String kind, String name, Range stored, boolean isDeflated, long size, long crc) {
  private static final int PAGE = 1 << 18;

  /** Lists the archive's files, and unpacks none. */
  public static List<ZipMember> list(String kind, Bytes archive, long maxDirectoryBytes) {
    BytesChannel channel =
        new BytesChannel(
            archive, "the size read of the " + kind + " file's directory", maxDirectoryBytes);
    List<ZipArchiveEntry> entries;
    try (ZipFile zip = ZipFile.builder().setSeekableByteChannel(channel).get()) {
      entries = Collections.list(zip.getEntries());
    } catch (IOException | RuntimeException e) {
      channel.rethrowFailure();
      throw damaged(kind, "it is truncated, or its zip directory is unreadable");
    }
    return entries.stream().map(entry -> of(kind, entry, archive)).toList();
  }

  private static ZipMember of(String kind, ZipArchiveEntry entry, Bytes archive) {
    boolean isDeflated = entry.getMethod() == ZipEntry.DEFLATED;
    if (entry.getGeneralPurposeBit().usesEncryption()
        || (!isDeflated && entry.getMethod() != ZipEntry.STORED)) {
      throw FedstreamException.invalid(
          Text.quote(entry.getName())
              + " is encrypted, or compressed by another method than deflate");
    }
    Range stored = new Range(entry.getDataOffset(), entry.getCompressedSize());
    if (stored.offset() < 0
        || stored.length() < 0
        || stored.length() > archive.size() - stored.offset()
        || (!isDeflated && stored.length() != entry.getSize())) {
      throw damaged(kind, "its directory misplaces " + Text.quote(entry.getName()));
    }
    return new ZipMember(
        kind, entry.getName(), stored, isDeflated, entry.getSize(), entry.getCrc());
  }

  public static FedstreamException damaged(String kind, String clause) {
    return new FedstreamException(Code.DATA_LOSS, "the " + kind + " file is damaged: " + clause);
  }

  /** A view of the archive, unless the member is deflated. */
  public Bytes unpack(Bytes archive, Spool spool) {
    return isDeflated ? inflate(stored.in(archive), size, spool) : stored.in(archive);
  }

  /** Unpacks the first {@code length} bytes, and allocates only what the stream really gives. */
  public Bytes inflate(Bytes deflated, long length, Spool spool) {
    Inflater inflater = new Inflater(/* nowrap= */ true);
    List<Spool.Block> pages = new ArrayList<>();
    InputStream source = Channels.newInputStream(new BytesChannel(deflated, name, Long.MAX_VALUE));
    try (InputStream in = new InflaterInputStream(source, inflater, 8192)) {
      for (long left = length; left > 0; left -= PAGE) {
        byte[] page = new byte[(int) Math.min(PAGE, left)];
        new DataInputStream(in).readFully(page);
        pages.add(spool.add(page));
      }
      return Spool.join(pages);
    } catch (IOException e) {
      throw damaged(kind, Text.quote(name) + " does not unpack to its " + size + " bytes");
    } finally {
      inflater.end();
    }
  }

  /** Checks the unpacked bytes: at once, unless they are being swept. */
  public void check(Bytes unpacked) {
    CRC32 actual = new CRC32();
    unpacked.check(
        new Sweep.Check() {
          @Override
          public void update(ByteBuffer run) {
            actual.update(run);
          }

          @Override
          public void verify() {
            if (actual.getValue() != crc) {
              throw damaged(kind, Text.quote(name) + " fails its CRC32 checksum");
            }
          }
        });
  }
}

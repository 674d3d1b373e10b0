package io.fedstream.format.numpy;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.FileFormat;
import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.format.Specs;
import io.fedstream.format.ZipMember;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.time.LocalDateTime;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.zip.CRC32;
import java.util.zip.CheckedOutputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** NumPy's archive: a zip file of .npy arrays, stored or deflated. It is written stored. */
public final class NpzFormat extends FileFormat {
  private static final String NAME = "npz";
  private static final String SUFFIX = ".npy";
  private static final byte[] FIRST_MEMBER = {'P', 'K', 3, 4};
  private static final byte[] NO_MEMBER = {'P', 'K', 5, 6};
  private static final byte[] DIRECTORY = {'P', 'K', 1, 2};
  private static final int MAX_DESCRIPTOR_BYTES = 24;
  private static final int NAME_LENGTH_OFFSET = 26;
  private static final int NAME_OFFSET = 30;

  // Fixed, so that the same tensors give the same bytes. A day earlier, Java adds the time zone.
  private static final LocalDateTime TIME = LocalDateTime.of(1980, 1, 2, 0, 0);

  public NpzFormat() {
    super(NAME, ".npz");
  }

  @Override
  protected boolean startsLike(Bytes file) {
    return file.matches(0, NO_MEMBER, 0, NO_MEMBER.length)
        || firstName(file).filter(name -> name.endsWith(SUFFIX)).isPresent();
  }

  /** The name of a zip archive's first file, as far as it is there. */
  public static Optional<String> firstName(Bytes file) {
    if (file.size() < NAME_OFFSET || !file.matches(0, FIRST_MEMBER, 0, FIRST_MEMBER.length)) {
      return Optional.empty();
    }
    long length =
        Math.min(file.numberAt(NAME_LENGTH_OFFSET, Short.BYTES), file.size() - NAME_OFFSET);
    return Optional.of(new String(file.slice(NAME_OFFSET, length).toArray(), UTF_8));
  }

  @Override
  public Layout scan(Bytes file) {
    List<ZipMember> members = ZipMember.list(NAME, file, Limits.MAX_ZIP_DIRECTORY_BYTES);
    Limits.check("the number of tensors", members.size(), Limits.MAX_TENSORS);
    checkPlaces(members, file);
    Map<String, ArrayLayout.Entry> entries = new LinkedHashMap<>();
    for (ZipMember member : members) {
      if (!member.name().endsWith(SUFFIX)) {
        throw FedstreamException.invalid(
            "the npz file holds " + Text.quote(member.name()) + ", which is not a .npy array");
      }
      String name = member.name().substring(0, member.name().length() - SUFFIX.length());
      Specs.checkName(name);
      if (entries.put(name, entry(name, member, file)) != null) {
        throw ZipMember.damaged(NAME, Specs.label(name) + " is listed twice");
      }
    }
    return new ArrayLayout(List.copyOf(entries.values()), Optional.empty());
  }

  /** Members that share bytes would let a small file cost any amount of time. */
  private static void checkPlaces(List<ZipMember> members, Bytes file) {
    long end = 0;
    for (Range range :
        members.stream()
            .map(ZipMember::stored)
            .sorted(Comparator.comparingLong(Range::offset))
            .toList()) {
      if (range.offset() < end) {
        throw ZipMember.damaged(NAME, "two of its arrays overlap");
      }
      end = range.end();
    }
    // A zip directory simply ends at a damaged entry, and the arrays after it would be lost unseen.
    for (int gap = 0; gap <= MAX_DESCRIPTOR_BYTES; gap += Integer.BYTES) {
      if (file.matches(end + gap, DIRECTORY, 0, DIRECTORY.length)) {
        return;
      }
      if (file.matches(end + gap, FIRST_MEMBER, 0, FIRST_MEMBER.length)) {
        throw ZipMember.damaged(NAME, "its directory does not list all of its arrays");
      }
    }
  }

  private static ArrayLayout.Entry entry(String name, ZipMember member, Bytes file) {
    if (!member.isDeflated()) {
      member.check(member.stored().in(file));
      return ArrayLayout.Entry.ofNpy(name, member.stored(), file);
    }
    long headSize = Math.min(member.size(), NpyHeader.MAX_SIZE);
    Bytes head = member.inflate(member.stored().in(file), headSize, Spool.onHeap());
    NpyHeader header = NpyHeader.read(name, head, member.size());
    return new ArrayLayout.Entry(
        header.spec(),
        member.stored(),
        (deflated, spool) -> {
          Bytes array = member.inflate(deflated, member.size(), spool);
          member.check(array);
          return header.content(array, spool);
        });
  }

  @Override
  protected Optional<String> obstacle(TensorSpec tensor) {
    return tensor.name().indexOf('\0') >= 0
        ? Optional.of("NumPy cuts a name at a NUL")
        : NpyHeader.obstacle(tensor);
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    ZipOutputStream zip = new ZipOutputStream(out);
    for (Map.Entry<String, Tensor> named : tensors.entrySet()) {
      Tensor tensor = named.getValue();
      CRC32 crc = new CRC32();
      NpyFormat.write(tensor, new CheckedOutputStream(OutputStream.nullOutputStream(), crc));
      ZipEntry entry = new ZipEntry(named.getKey() + SUFFIX);
      entry.setMethod(ZipEntry.STORED);
      entry.setTimeLocal(TIME);
      entry.setSize(NpyHeader.of(tensor.dtype(), tensor.shape()).size() + tensor.content().size());
      entry.setCrc(crc.getValue());
      zip.putNextEntry(entry);
      NpyFormat.write(tensor, zip);
    }
    zip.finish();
  }
}

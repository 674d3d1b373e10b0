package io.fedstream.format.numpy;

import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.format.Report;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.TensorSpec;
import java.util.List;
import java.util.Optional;

/**
 * The layout of a file of NumPy arrays. Checksums and metrics lie among their headers and differ
 * from file to file, so it fits no other.
 */
public record ArrayLayout(
    List<TensorSpec> tensors, List<Entry> entries, Spool spool, Optional<Report> report)
    implements Layout {
  public interface Reader {
    /** What has to be unpacked or reordered goes into the spool. */
    Bytes content(Bytes stored, Spool spool);
  }

  public record Entry(TensorSpec spec, Range stored, Reader reader) {
    public static Entry ofNpy(String name, Range stored, Bytes file) {
      NpyHeader header = NpyHeader.read(name, stored.in(file), stored.length());
      return new Entry(header.spec(), stored, header::content);
    }
  }

  public static ArrayLayout of(List<Entry> entries, Optional<Report> report) {
    List<TensorSpec> tensors = entries.stream().map(Entry::spec).toList();
    double bytes = tensors.stream().mapToDouble(TensorSpec::byteSize).sum();
    return new ArrayLayout(tensors, entries, Spool.suiting((long) (2 * bytes)), report);
  }

  @Override
  public Bytes content(int index, Bytes file) {
    Entry entry = entries.get(index);
    return entry.reader().content(entry.stored().in(file), spool);
  }

  @Override
  public long position(int index) {
    return entries.get(index).stored().offset();
  }

  @Override
  public boolean fits(Bytes file) {
    return false;
  }

  @Override
  public void release() {
    spool.close();
  }
}

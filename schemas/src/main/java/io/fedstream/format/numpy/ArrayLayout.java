package io.fedstream.format.numpy;

import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.format.Report;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.TensorSpec;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The layout of a file of NumPy arrays. Checksums and metrics lie among their headers and differ
 * from file to file, so it fits no other.
 */
public final class ArrayLayout implements Layout {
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

  private final List<TensorSpec> tensors;
  private final List<Entry> entries;
  private final Optional<Report> report;
  private final Map<Integer, Bytes> unpacked = new HashMap<>();
  private Spool spool;

  public ArrayLayout(List<Entry> entries, Optional<Report> report) {
    this.tensors = entries.stream().map(Entry::spec).toList();
    this.entries = entries;
    this.report = report;
    this.spool = newSpool();
  }

  private Spool newSpool() {
    return Spool.suiting((long) (2 * tensors.stream().mapToDouble(TensorSpec::byteSize).sum()));
  }

  @Override
  public List<TensorSpec> tensors() {
    return tensors;
  }

  @Override
  public Optional<Report> report() {
    return report;
  }

  @Override
  public synchronized Bytes content(int index, Bytes file) {
    Bytes content = unpacked.get(index);
    if (content == null) {
      Entry entry = entries.get(index);
      long before = spool.blocksAdded();
      content = entry.reader().content(entry.stored().in(file), spool);
      if (spool.blocksAdded() > before) { // Anything else is a view, which would keep the file.
        unpacked.put(index, content);
      }
    }
    return content;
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
  public synchronized void release() {
    if (spool.blocksAdded() > 0) {
      unpacked.clear();
      spool.close();
      spool = newSpool();
    }
  }
}

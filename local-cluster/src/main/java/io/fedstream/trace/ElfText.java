package io.fedstream.trace;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;

/** Measures an ELF object as the {@code text} column of {@code size} does. */
final class ElfText {
  /** Where the fields are: three of the file's header, then two of a section's. */
  private record Layout(int word, int table, int entryBytes, int count, int flags, int size) {
    long wordAt(ByteBuffer file, int offset) {
      return word == Long.BYTES
          ? file.getLong(offset)
          : Integer.toUnsignedLong(file.getInt(offset));
    }
  }

  private static final Layout ELF32 = new Layout(4, 0x20, 0x2e, 0x30, 8, 0x14);
  private static final Layout ELF64 = new Layout(8, 0x28, 0x3a, 0x3c, 8, 0x20);
  private static final int MAX_BYTES = 1 << 30;
  private static final int MAGIC = 0x7f454c46;
  private static final int CLASS_OFFSET = 4;
  private static final int ORDER_OFFSET = 5;
  private static final int SECTION_TYPE_OFFSET = 4;
  private static final int NO_BITS = 8;
  private static final int WRITABLE = 1;
  private static final int ALLOCATED = 2;
  private static final int EXECUTABLE = 4;

  private ElfText() {}

  static long size(Path object) throws IOException {
    if (Files.size(object) > MAX_BYTES) {
      throw new IOException("the object is larger than 1 GiB, so give --llvm_size_path");
    }
    ByteBuffer file = ByteBuffer.wrap(Files.readAllBytes(object));
    if (file.limit() <= ORDER_OFFSET || file.getInt(0) != MAGIC) {
      throw new IOException("the output is no ELF object; for other kinds, give --llvm_size_path");
    }
    file.order(file.get(ORDER_OFFSET) == 1 ? ByteOrder.LITTLE_ENDIAN : ByteOrder.BIG_ENDIAN);
    try {
      return sum(file, file.get(CLASS_OFFSET) == 1 ? ELF32 : ELF64);
    } catch (IndexOutOfBoundsException | ArithmeticException e) {
      throw new IOException("the object's section table is damaged", e);
    }
  }

  private static long sum(ByteBuffer file, Layout layout) {
    int table = Math.toIntExact(layout.wordAt(file, layout.table()));
    int entryBytes = Short.toUnsignedInt(file.getShort(layout.entryBytes()));
    long count = Short.toUnsignedInt(file.getShort(layout.count()));
    if (count == 0) { // Too many for that field, so the first section's size holds the count.
      count = layout.wordAt(file, table + layout.size());
    }
    if (count > file.limit() / entryBytes) {
      throw new IndexOutOfBoundsException(count);
    }
    long text = 0;
    for (long i = 0; i < count; i++) {
      int section = Math.toIntExact(table + i * entryBytes);
      long flags = layout.wordAt(file, section + layout.flags());
      if ((flags & ALLOCATED) != 0
          && ((flags & EXECUTABLE) != 0 || (flags & WRITABLE) == 0)
          && file.getInt(section + SECTION_TYPE_OFFSET) != NO_BITS) {
        text += layout.wordAt(file, section + layout.size());
      }
    }
    return text;
  }
}

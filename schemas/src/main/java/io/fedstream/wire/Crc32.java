package io.fedstream.wire;

import java.util.HexFormat;
import java.util.zip.CRC32;

/** The text of a {@code crc32} header: zlib's checksum, as eight hex digits in lower case. */
public final class Crc32 {

  private Crc32() {}

  public static String hex(CRC32 crc) {
    return HexFormat.of().toHexDigits((int) crc.getValue());
  }
}

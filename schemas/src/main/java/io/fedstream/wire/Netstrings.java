package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.stream.Stream;

/** Joins fields for a signature or a digest. No two lists of fields give the same bytes. */
public final class Netstrings {
  private Netstrings() {}

  public static byte[] of(Stream<byte[]> fields) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    fields.forEachOrdered(
        field -> {
          out.writeBytes((field.length + ":").getBytes(UTF_8));
          out.writeBytes(field);
          out.write(',');
        });
    return out.toByteArray();
  }
}

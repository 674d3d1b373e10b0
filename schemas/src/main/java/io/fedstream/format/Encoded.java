package io.fedstream.format;

import java.io.IOException;
import java.io.OutputStream;
import java.util.List;

/** Bytes whose number is known before they are streamed. They may be streamed more than once. */
public record Encoded(long size, Source source) {
  public interface Source {
    void writeTo(OutputStream out) throws IOException;
  }

  public static Encoded of(Framing framing) {
    return new Encoded(framing.size(), framing::writeTo);
  }

  public Encoded after(Framing start) {
    return new Encoded(
        start.size() + size,
        out -> {
          start.writeTo(out);
          source.writeTo(out);
        });
  }

  public static Encoded join(List<Encoded> parts) {
    return new Encoded(
        parts.stream().mapToLong(Encoded::size).sum(),
        out -> {
          for (Encoded part : parts) {
            part.source().writeTo(out);
          }
        });
  }

  public Encoded inField(int field) {
    return after(new Framing().open(field, size));
  }
}

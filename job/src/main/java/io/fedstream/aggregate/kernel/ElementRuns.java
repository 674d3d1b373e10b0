package io.fedstream.aggregate.kernel;

import io.fedstream.tensor.Bytes;
import java.nio.ByteBuffer;

/** Walks a tensor where it lies. Only an element that straddles two chunks is copied. */
public final class ElementRuns {
  public interface Visitor {
    /** {@code count} whole elements lie at {@code offset}; {@code done} came before them. */
    public void visit(byte[] array, int offset, int count, long done);
  }

  private ElementRuns() {}

  public static void visit(
      Bytes content, int elementSize, long first, long count, Visitor visitor) {
    long done = 0;
    while (done < count) {
      long position = (first + done) * elementSize;
      ByteBuffer run = content.run(position);
      int whole = (int) Math.min(run.remaining() / elementSize, count - done);
      if (whole > 0) {
        visitor.visit(run.array(), run.arrayOffset() + run.position(), whole, done);
        done += whole;
      } else {
        byte[] element = new byte[elementSize];
        content.copyTo(position, element, 0, elementSize);
        visitor.visit(element, 0, 1, done++);
      }
    }
  }
}

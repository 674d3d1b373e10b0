package io.fedstream.round.machine;

import com.google.protobuf.Message;
import java.util.List;
import java.util.function.Consumer;

/** Cuts a long list into parts that each fit a note and a state value. */
public final class Batches {
  public static final int BYTES = 500_000;

  /** A tag and a length. */
  private static final int FRAMING_BYTES = 4;

  private Batches() {}

  public static <M extends Message> void forEach(List<M> items, Consumer<List<M>> send) {
    int from = 0;
    int bytes = 0;
    for (int i = 0; i < items.size(); i++) {
      bytes += items.get(i).getSerializedSize() + FRAMING_BYTES;
      if (bytes >= BYTES || i == items.size() - 1) {
        send.accept(items.subList(from, i + 1));
        from = i + 1;
        bytes = 0;
      }
    }
  }
}

package io.fedstream.trace;

import java.util.Collection;
import java.util.stream.LongStream;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.util.IteratorSourceEnumerator;

/** Hands out module numbers in order, each to the next idle worker, so none waits behind a hang. */
final class ModuleQueue extends NumberSequenceSource {
  private static final long serialVersionUID = 1L;

  ModuleQueue(int modules) {
    super(0, modules - 1L);
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context) {
    return new IteratorSourceEnumerator<>(
        context,
        LongStream.rangeClosed(getFrom(), getTo())
            .mapToObj(number -> new NumberSequenceSplit(Long.toString(number), number, number))
            .toList());
  }
}

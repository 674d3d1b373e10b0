package io.fedstream.client;

import io.fedstream.PublicApi;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Event;
import java.time.Duration;
import java.util.Optional;

/**
 * The job's events. A round's final one may overtake others, and any may repeat after a crash. For
 * one thread.
 */
@PublicApi
public final class EventStream implements AutoCloseable {
  private final TopicReader reader;

  EventStream(TopicReader reader) {
    this.reader = reader;
  }

  /** Empty if no event comes in time. */
  public Optional<Event> next(Duration patience) {
    return reader.await(
        record -> Records.decode(record, Event.getDefaultInstance()), new Deadline(patience));
  }

  @Override
  public void close() {
    reader.close();
  }
}

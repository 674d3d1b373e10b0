package io.fedstream.client;

import io.fedstream.PublicApi;
import io.fedstream.client.rounds.Transport;
import io.fedstream.proto.Event;
import java.time.Duration;
import java.util.Optional;

/**
 * The job's events. A round's final one may overtake others, and any may repeat after a crash. For
 * one thread.
 */
@PublicApi
public final class EventStream implements AutoCloseable {
  private final Transport.Events events;

  EventStream(Transport.Events events) {
    this.events = events;
  }

  /** Empty if no event comes in time. */
  public Optional<Event> next(Duration patience) {
    return events.next(patience);
  }

  @Override
  public void close() {
    events.close();
  }
}

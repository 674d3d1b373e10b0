package io.fedstream.wire;

import io.fedstream.PublicApi;

/** The values of an event's {@code type}. Later releases may add more. */
@PublicApi
public final class EventTypes {
  public static final String STARTED = "started";
  public static final String CLIENTS_ADDED = "clientsAdded";
  public static final String CLIENT_CLOSED = "clientClosed";

  /** Answers Complete and Abort. {@link #COMPLETED} or {@link #ABORTED} gives the outcome. */
  public static final String CLOSING = "closing";

  public static final String STATUS = "status";
  public static final String REFUSED = "refused";
  public static final String PROGRESS = "progress";
  public static final String COMPLETED = "completed";
  public static final String ABORTED = "aborted";
  public static final String EXPORTED = "exported";
  public static final String EXPORT_FAILED = "exportFailed";

  public static final String EXTENDED = "extended";
  public static final String DELETED = "deleted";

  /** Some lanes have not reached a closing command, or one that asks for a report. */
  public static final String WAITING = "waiting";

  /** A submission with {@code --from-now} has taken the task over. */
  public static final String RECOVERED = "recovered";

  /** The job opens no further round of a study or an asynchronous run. */
  public static final String FINISHED = "finished";

  private EventTypes() {}
}

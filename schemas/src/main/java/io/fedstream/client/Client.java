package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.wire.Ids;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A site, which takes part in a task's rounds. Safe for many threads, unlike each of its loops. */
@PublicApi
public final class Client implements AutoCloseable {
  private final SiteLink link;
  private final String id;
  private final @Nullable SigningKey key;

  /**
   * Prints its notes to stderr. Through a gateway the token names the client, and not {@code id}.
   */
  public Client(Connection connection, String id) {
    this(connection, id, note -> System.err.println("fedstream: " + note));
  }

  /** {@code notes} gets a sentence for an outage, a round that was missed, and the task's end. */
  public Client(Connection connection, String id, Consumer<String> notes) {
    this(Ids.check("the client id", id), new SiteLink(connection, notes), null);
  }

  private Client(String id, SiteLink link, @Nullable SigningKey key) {
    this.link = link;
    this.id = id;
    this.key = key;
  }

  /** This site, signing all that it sends. The two share their connections, and close together. */
  public Client signedBy(SigningKey key) {
    return new Client(id, link, key);
  }

  /**
   * Another site, with no key, for a simulation. The two share their connections and downloads, and
   * close together.
   */
  public Client as(String otherId) {
    if (link.transport().connection().gateway().isPresent()) {
      throw FedstreamException.invalid("a token sends for one client, so each needs its own");
    }
    return new Client(Ids.check("the client id", otherId), link, null);
  }

  /**
   * A turn for each round that is open when the site is ready, until the task is finished. The loop
   * and its turns wait out outages of any length. NOT_FOUND if the task does not start within the
   * connection's timeout.
   */
  public Iterable<Turn> rounds(String task) {
    return rounds(task, link.transport().connection().timeout());
  }

  public Iterable<Turn> rounds(String task, Duration waitForStart) {
    Ids.check("the task name", task);
    return () -> new Turns(link, task, id, key, waitForStart);
  }

  @Override
  public void close() {
    link.close();
  }
}

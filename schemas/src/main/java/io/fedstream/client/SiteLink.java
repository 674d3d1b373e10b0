package io.fedstream.client;

import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Transport;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The connections and the last model of one or more {@link Client}s. Safe for many threads. */
final class SiteLink implements AutoCloseable {
  private final Connection connection;
  private final Consumer<String> notes;
  private final Transport transport;
  private final Compressor compressor;
  private final Optional<Masking> masking;
  private final Object fetching = new Object();
  private @Nullable Model lastModel;
  private @Nullable Delivery delivery;
  private boolean isClosed;

  SiteLink(Connection connection, Consumer<String> notes) {
    this.connection = connection;
    this.notes = notes;
    this.transport = Coordinator.transportOf(connection);
    this.compressor = new Compressor(() -> this, notes);
    this.masking = connection.policy().map(policy -> new Masking(policy, () -> this));
  }

  Transport transport() {
    return transport;
  }

  /** Empty without a policy. */
  Optional<Masking> masking() {
    return masking;
  }

  /** For the open round of {@code state}. */
  Compressor.Prepared prepare(Update update, TaskState state) {
    return masking
        .map(masks -> masks.mask(update, state))
        .orElseGet(() -> compressor.prepare(update, state));
  }

  Consumer<String> notes() {
    return notes;
  }

  /** Opened on first use, since that needs the broker, and a site may start while it is away. */
  synchronized Delivery delivery() {
    if (isClosed) {
      throw new IllegalStateException("the client is closed");
    }
    if (delivery == null) {
      delivery = Delivery.open(connection, notes);
    }
    return delivery;
  }

  /** {@code choice} was made from {@code state}, which may be out of date. */
  Model model(TaskState state, ModelChoice choice) {
    synchronized (fetching) {
      Bytes bytes =
          lastModel != null && lastModel.sha256().equals(choice.sha256())
              ? lastModel.bytes()
              : fetch(state, choice);
      lastModel = new Model(choice.version(), choice.sha256(), bytes);
      return lastModel;
    }
  }

  @Override
  public synchronized void close() {
    isClosed = true;
    if (delivery != null) {
      delivery.close();
    }
    transport.close();
  }

  private Bytes fetch(TaskState state, ModelChoice choice) {
    if (!choice.isResult()) {
      return transport.model(choice.sha256(), Progress.NONE);
    }
    TaskState.EndedRound newest = state.getNewestResult();
    Spool spool = Spool.suiting(newest.getResult().getSize());
    try {
      return transport.result(
          new RoundId(state.getTask(), newest.getRound()), newest, spool, Progress.NONE);
    } catch (RuntimeException e) {
      spool.close();
      throw e;
    }
  }
}

package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.gateway.GatewayHttp;
import io.fedstream.client.gateway.SingleRequest;
import io.fedstream.client.gateway.TusUpload;
import io.fedstream.proto.Code;
import io.fedstream.proto.Receipt;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends updates to a gateway. An upload's id follows from its content, so the gateway knows how far
 * an earlier process came, and no journal is needed.
 */
final class GatewayDelivery implements Delivery {
  private final Connection connection;
  private final Consumer<String> notes;
  private final GatewayHttp http;
  private final AtomicReference<@Nullable String> namedClient = new AtomicReference<>();

  GatewayDelivery(Connection connection, Consumer<String> notes) {
    this.connection = connection;
    this.notes = notes;
    this.http = new GatewayHttp(connection);
  }

  @Override
  public void send(Update update, Progress progress) {
    if (update.isScore()) {
      var unused = put(asInvited(update), Duration.ZERO);
    } else {
      upload(asInvited(update), progress);
    }
  }

  @Override
  public void flush() {
    // Nothing is ever queued.
  }

  @Override
  public Optional<Receipt> exchange(
      Update given, Progress progress, Duration patience, boolean expectsReceipt) {
    Update update = asInvited(given);
    if (update.isScore()) {
      return put(update, patience);
    }
    TusUpload upload = upload(update, progress);
    Optional<Receipt> receipt = upload.receipt(patience);
    boolean mayBeLost =
        upload.skippedBytes() > 0
            && receipt.map(r -> !r.getAccepted() && !r.getClosesClient()).orElse(expectsReceipt);
    if (mayBeLost || receipt.filter(Delivery::spentUploadId).isPresent()) {
      notes.accept("the job may lack the first bytes, so all are sent again");
      Optional<Receipt> again = anew(update).finish(progress).receipt(patience);
      // After silence, a late receipt for the first attempt will do.
      return receipt.isEmpty()
          ? upload.receipt(Duration.ZERO).filter(Receipt::getAccepted).or(() -> again)
          : again;
    }
    return receipt;
  }

  @Override
  public Optional<Receipt> exchangeQuickly(
      Update update, Duration patience, boolean expectsReceipt) {
    return SingleRequest.suits(update.content(), update.moreHeaders())
        ? put(asInvited(update), patience)
        : exchange(update, Progress.NONE, patience, expectsReceipt);
  }

  @Override
  public void close() {
    http.close();
  }

  private Optional<Receipt> put(Update update, Duration patience) {
    return SingleRequest.send(
        http, new UpdateRecords(connection, update).headers(), update.content(), patience);
  }

  private TusUpload upload(Update update, Progress progress) {
    TusUpload upload =
        TusUpload.begin(http, new UpdateRecords(connection, update).headers(), update.content());
    if (upload.skippedBytes() > 0
        && (upload.isWhole() || upload.receipt(Duration.ZERO).isPresent())) {
      upload.forget(); // The job has judged that attempt, and this is another.
      upload = anew(update);
    } else if (upload.skippedBytes() > 0) {
      notes.accept(
          "resuming: skipped "
              + upload.skippedBytes()
              + " of "
              + update.content().size()
              + " bytes, which Kafka has");
    }
    try {
      return upload.finish(progress);
    } catch (FedstreamException e) {
      if (e.code() != Code.NOT_FOUND && e.code() != Code.DATA_LOSS) {
        throw e;
      }
      notes.accept("the gateway no longer knows the upload, so all is sent again");
      return anew(update).finish(progress);
    }
  }

  private TusUpload anew(Update update) {
    var salted = new UpdateRecords(connection, update, UUID.randomUUID().toString());
    return TusUpload.begin(http, salted.headers(), update.content());
  }

  /** The signature must cover the id that the gateway will write. */
  private Update asInvited(Update update) {
    String invited = http.invitation().client();
    String first = namedClient.compareAndExchange(null, update.client());
    if (first != null && !first.equals(update.client())) {
      throw FedstreamException.invalid(
          "a token sends for one client, so "
              + Text.quote(first)
              + " and "
              + Text.quote(update.client())
              + " each need their own");
    }
    if (first == null && !invited.equals(update.client())) {
      notes.accept("sending as client " + Text.quote(invited) + ", which the token names");
    }
    return update.sentAs(invited);
  }
}

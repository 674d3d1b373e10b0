package io.fedstream.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.common.base.Throwables;
import com.google.common.collect.Lists;
import com.google.common.io.Resources;
import com.google.common.util.concurrent.Uninterruptibles;
import io.fedstream.FedstreamException;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicView;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.api.CommandRoutes;
import io.fedstream.gateway.api.EventRoutes;
import io.fedstream.gateway.api.HistoryRoutes;
import io.fedstream.gateway.api.InvitationRoutes;
import io.fedstream.gateway.api.ManifestRoutes;
import io.fedstream.gateway.api.ModelFiles;
import io.fedstream.gateway.api.ModelRoutes;
import io.fedstream.gateway.api.PageFiles;
import io.fedstream.gateway.api.ProgressRoutes;
import io.fedstream.gateway.api.ReceiptRoutes;
import io.fedstream.gateway.api.TaskFeed;
import io.fedstream.gateway.api.TaskListRoutes;
import io.fedstream.gateway.api.TaskRoutes;
import io.fedstream.gateway.api.UpdateRoutes;
import io.fedstream.gateway.http.Certificate;
import io.fedstream.gateway.http.Listener;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.gateway.http.Router;
import io.fedstream.gateway.http.Waiters;
import io.fedstream.gateway.proto.Grant;
import io.fedstream.gateway.upload.UpdateWriter;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.TopicSetup;
import io.fedstream.proto.Code;
import io.fedstream.wire.Topic;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.commons.io.function.Uncheck;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.utils.Utils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A gateway: first a bound port, and after {@link #serve} the API on it. */
public final class Gateway implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Gateway.class);

  /** How long a request waits for Kafka to say whether its token holds. */
  private static final Duration FOR_ACCESS = Duration.ofSeconds(5);

  private static final Duration FOR_KAFKA = Duration.ofSeconds(30);
  private static final Duration PAUSE = Duration.ofSeconds(1);

  private final GatewaySettings settings;
  private final @Nullable Certificate certificate;
  private final Listener listener;
  private final Waiters waiters;
  private final List<AutoCloseable> parts = new ArrayList<>();
  private final List<Thread> threads = new ArrayList<>();
  private List<Route> routes = List.of();
  private @Nullable Invitations invitations;
  private volatile @Nullable URI dashboard;
  private volatile boolean isReady;

  /** Checks the settings, and binds the port. 0 picks a free one. */
  public Gateway(GatewaySettings settings, String host, int port) {
    this.settings = settings;
    this.certificate = settings.certificate();
    this.listener = settings.listen(host.strip(), port, certificate);
    this.waiters = new Waiters(listener.executor());
  }

  public URI url() {
    return listener.url();
  }

  /** Has the page link to Flink's dashboard, for coordinators. */
  public void linkDashboard(URI address) {
    dashboard = address;
  }

  /**
   * A link that signs the operator in to the page, as a coordinator of every task. Its token is in
   * the fragment, which browsers do not send. It is stored nowhere, and ends with this gateway.
   * Only after {@link #serve}.
   */
  public URI operatorLink() {
    String token = requireNonNull(invitations, "the gateway does not serve yet").admitOperator();
    return URI.create(listener.localUrl() + "/#token=" + token);
  }

  List<Route> routes() {
    return routes;
  }

  /** How many requests wait for a round or a receipt. */
  public int waiting() {
    return waiters.count();
  }

  /**
   * Returns once requests are served. Until Kafka answers and has the job's topics they get 503,
   * and {@code whileAway} hears of each attempt.
   *
   * @param folder for models, and for bodies of unknown length. It is left as it was.
   */
  public void serve(KafkaAccess access, Path folder, Consumer<FedstreamException> whileAway) {
    Invitations invitations = own(new Invitations(access.connection().withTimeout(FOR_ACCESS)));
    this.invitations = invitations;
    KafkaTransport kafka =
        own(new KafkaTransport(withSmallBuffer(access.connection().withTimeout(FOR_KAFKA))));
    TaskFeed feed = own(new TaskFeed(kafka, waiters));
    UpdateWriter writer = own(new UpdateWriter(kafka.broker(), folder, settings.openUploads));
    ModelFiles models = own(new ModelFiles(kafka, folder));
    invitations
        .view()
        .listen(
            record ->
                Records.decode(record, Grant.getDefaultInstance())
                    .filter(Grant::getRevoked)
                    .ifPresent(revoked -> waiters.wakeAll()));

    routes = newRoutes(kafka, feed, writer, models, invitations, folder);
    listener.serve(
        new Router(
            path -> withoutToken(path, invitations),
            routes,
            invitations,
            settings.quotas(),
            waiters));

    connect(kafka.broker(), access, whileAway);
    List<TopicView> views = new ArrayList<>(feed.views());
    views.add(invitations.view());
    views.forEach(TopicView::catchUp);
    views.addAll(
        List.of(kafka.receiptTable().view(), kafka.manifestTable().view(), writer.log().view()));
    views.forEach(view -> repeat("gateway-view", view::follow));
    repeat(
        "gateway-upkeep",
        () -> {
          LockSupport.parkNanos(PAUSE.toNanos());
          models.cleanUp();
          Optional.ofNullable(certificate).ifPresent(Certificate::reloadIfChanged);
        });
    isReady = true;
  }

  /** Harmless to repeat. */
  @Override
  public void close() {
    boolean interrupted = Thread.interrupted();
    listener.close();
    threads.forEach(Thread::interrupt);
    threads.forEach(Uninterruptibles::joinUninterruptibly);
    Lists.reverse(parts).forEach(part -> Utils.closeQuietly(part, "a part of the gateway"));
    parts.clear();
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private List<Route> newRoutes(
      KafkaTransport kafka,
      TaskFeed feed,
      UpdateWriter writer,
      ModelFiles models,
      Invitations invitations,
      Path folder) {
    ManifestRoutes manifests = new ManifestRoutes(kafka, feed);
    ReceiptRoutes receipts = new ReceiptRoutes(kafka, writer.log(), manifests, waiters);
    return Stream.of(
            new TaskListRoutes(kafka, () -> Optional.ofNullable(dashboard)).routes(),
            new InvitationRoutes(invitations).routes(),
            new ProgressRoutes(kafka, feed, invitations, waiters).routes(),
            new TaskRoutes(feed).routes(),
            manifests.routes(),
            new HistoryRoutes(kafka.manifestTable().histories(), feed).routes(),
            receipts.routes(),
            new ModelRoutes(feed, models, manifests, settings.maxBodyBytes()).routes(),
            new UpdateRoutes(writer, receipts, feed, settings.maxBodyBytes(), settings.openUploads)
                .routes(),
            new CommandRoutes(kafka, models, folder).routes(),
            own(new EventRoutes(kafka.broker(), feed, waiters)).routes())
        .flatMap(List::stream)
        .toList();
  }

  private static void connect(
      Broker broker, KafkaAccess access, Consumer<FedstreamException> whileAway) {
    while (true) {
      try {
        Topic.OF_JOB.forEach(broker::requireTopic);
        TopicSetup.prepareForGateway(access, List.of(Topic.ACCESS, Topic.UPLOADS));
        return;
      } catch (FedstreamException e) {
        if (e.code() != Code.NOT_FOUND
            && !(Throwables.getRootCause(e) instanceof RetriableException)) {
          throw e;
        }
        whileAway.accept(e);
        LockSupport.parkNanos(PAUSE.multipliedBy(2).toNanos());
      }
    }
  }

  private void repeat(String name, Runnable step) {
    Thread thread =
        new Thread(
            () -> {
              while (!Thread.currentThread().isInterrupted()) {
                try {
                  step.run();
                } catch (RuntimeException | OutOfMemoryError e) {
                  if (!Thread.currentThread().isInterrupted()) {
                    LOG.warn("The gateway cannot follow Kafka: {}", e.toString());
                  }
                  LockSupport.parkNanos(PAUSE.toNanos());
                }
              }
            },
            name);
    thread.setDaemon(true);
    threads.add(thread);
    thread.start();
  }

  private <T extends AutoCloseable> T own(T part) {
    parts.add(part);
    return part;
  }

  private Optional<Reply> withoutToken(String path, Invitations invitations) {
    return switch (path) {
      case "/openapi.yaml" -> Optional.of(openApi());
      case "/health" -> Optional.of(health(invitations));
      default -> PageFiles.find(path);
    };
  }

  private Reply health(Invitations invitations) {
    if (!isReady) {
      throw Problem.unavailable("the gateway is starting");
    }
    invitations.view().catchUp();
    return Reply.of(200, "text/plain", "ready\n".getBytes(UTF_8));
  }

  private static Reply openApi() {
    return Reply.of(
        200,
        "application/yaml",
        Uncheck.get(
            () -> Resources.toByteArray(Resources.getResource(Gateway.class, "openapi.yaml"))));
  }

  private static Connection withSmallBuffer(Connection connection) {
    Map<String, String> properties = new HashMap<>(connection.kafkaProperties());
    properties.putIfAbsent(
        "buffer.memory", Long.toString(Math.min(64 << 20, Runtime.getRuntime().maxMemory() / 8)));
    return connection.withKafkaProperties(properties);
  }
}

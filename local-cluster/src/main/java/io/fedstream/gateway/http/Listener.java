package io.fedstream.gateway.http;

import com.google.common.base.Throwables;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.net.Ports;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.net.InetAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.concurrent.Executor;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.NetworkConnectionLimit;
import org.eclipse.jetty.server.SecureRequestCustomizer;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.util.component.LifeCycle;
import org.eclipse.jetty.util.thread.QueuedThreadPool;
import org.jspecify.annotations.Nullable;

/** A port that is bound, and the Jetty that serves it. */
public final class Listener implements AutoCloseable {
  /** A transfer into Kafka holds one. A wait and a download hold none. */
  public static final int MAX_THREADS = 1_000;

  /** Room for the largest metrics, percent-encoded. */
  private static final int MAX_HEAD_BYTES = 64 << 10;

  private static final int READ_BYTES = 64 << 10;
  private static final int BACKLOG = 4_096;

  private final Server server;
  private final ServerConnector connector;
  private final String scheme;
  private final String host;
  private final int port;

  /** UNAVAILABLE if the port is taken. Port 0 picks a free one. */
  public Listener(
      String host, int port, @Nullable Certificate certificate, Duration idle, int maxConnections) {
    Ports.check(port, "the gateway");
    QueuedThreadPool threads = new QueuedThreadPool(MAX_THREADS, 4);
    threads.setName("gateway");
    server = new Server(threads);
    server.setErrorHandler(Router::handleError);
    server.addBean(new NetworkConnectionLimit(maxConnections, server));
    connector =
        new ServerConnector(server, certificate == null ? null : certificate.factory(), http());
    connector.setHost(host);
    connector.setPort(port);
    connector.setIdleTimeout(idle.toMillis());
    connector.setAcceptQueueSize(BACKLOG);
    server.addConnector(connector);
    try {
      connector.open();
    } catch (IOException e) {
      throw new FedstreamException(
          Code.UNAVAILABLE,
          "port "
              + port
              + " of "
              + Text.quote(host)
              + " is not free for the gateway ("
              + Throwables.getRootCause(e).getMessage()
              + ")",
          e);
    }
    this.scheme = certificate == null ? "http://" : "https://";
    this.host = host;
    this.port = connector.getLocalPort();
  }

  public static boolean isLoopback(String host) {
    try {
      return InetAddress.getByName(host).isLoopbackAddress();
    } catch (UnknownHostException e) {
      throw FedstreamException.invalid(
          "the gateway's host " + Text.quote(host) + " is no known name or address");
    }
  }

  public URI url() {
    return urlOf(host);
  }

  /** As a browser on this machine reaches it, which opens no address such as 0.0.0.0. */
  public URI localUrl() {
    boolean isWildcard =
        InetAddresses.isInetAddress(host) && InetAddresses.forString(host).isAnyLocalAddress();
    return isWildcard ? urlOf("localhost") : url();
  }

  public Executor executor() {
    return server.getThreadPool();
  }

  public void serve(Router router) {
    server.setHandler(router);
    try {
      server.start();
    } catch (Exception e) {
      throw new FedstreamException(
          Code.INTERNAL, "the gateway did not start: " + Text.printable(e.toString()), e);
    }
  }

  @Override
  public void close() {
    connector.close();
    LifeCycle.stop(server);
  }

  private URI urlOf(String name) {
    return URI.create(scheme + HostAndPort.fromParts(name, port));
  }

  private static HttpConnectionFactory http() {
    HttpConfiguration http = new HttpConfiguration();
    http.setSendServerVersion(false);
    http.setRequestHeaderSize(MAX_HEAD_BYTES);
    http.setInputBufferSize(READ_BYTES);
    http.setHeaderCacheSize(0); // It would cost each waiting site kilobytes.
    // No path names a file, and routes split a path before they decode it.
    http.setUriCompliance(UriCompliance.UNSAFE);
    http.addCustomizer(new SecureRequestCustomizer(/* sniHostCheck= */ false));
    return new HttpConnectionFactory(http);
  }
}

package io.fedstream.gateway;

import com.google.common.io.ByteStreams;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Passes TCP on to a port of loopback, and cuts each connection after so many bytes in one
 * direction.
 */
final class FaultyLink implements AutoCloseable {
  private final ServerSocket server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final AtomicLong passed = new AtomicLong();
  private final AtomicInteger cuts = new AtomicInteger();

  private final List<Socket> open = new CopyOnWriteArrayList<>();
  private volatile boolean isDown;

  FaultyLink(int port, long bytesPerConnection) throws IOException {
    var unused =
        threads.submit(
            () -> {
              while (true) {
                Socket near = server.accept();
                open.add(near);
                if (isDown) {
                  near.close();
                  continue;
                }
                Socket far = new Socket(InetAddress.getLoopbackAddress(), port);
                var unusedUp = threads.submit(() -> pass(near, far, bytesPerConnection));
                var unusedDown = threads.submit(() -> pass(far, near, bytesPerConnection));
              }
            });
  }

  int port() {
    return server.getLocalPort();
  }

  /** Cuts every connection, and each new one, until {@link #mend}. */
  void cutAll() throws IOException {
    isDown = true;
    for (Socket socket : open) {
      socket.close();
    }
  }

  void mend() {
    isDown = false;
  }

  long passed() {
    return passed.get();
  }

  int cuts() {
    return cuts.get();
  }

  @Override
  public void close() throws IOException {
    server.close();
    threads.shutdown();
  }

  private long pass(Socket from, Socket to, long most) throws IOException {
    try (from;
        to) {
      long count =
          ByteStreams.copy(ByteStreams.limit(from.getInputStream(), most), to.getOutputStream());
      passed.addAndGet(count);
      cuts.addAndGet(count == most ? 1 : 0);
      return count;
    }
  }
}

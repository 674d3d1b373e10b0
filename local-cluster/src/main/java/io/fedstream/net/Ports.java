package io.fedstream.net;

import com.google.common.net.InetAddresses;
import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.net.ServerSocket;

/** Checks ports, and holds those of the loopback interface. */
public final class Ports {
  public static final String LOOPBACK = "127.0.0.1";

  private static final int MAX = 65_535;

  private Ports() {}

  public static boolean isFree(int port) {
    try (ServerSocket socket = bind(port)) {
      return socket.isBound();
    } catch (IOException taken) {
      return false;
    }
  }

  /** Returns the port. 0 stands for a free one. */
  public static int check(int port, String purpose) {
    if (port < 0 || port > MAX) {
      throw FedstreamException.invalid(
          "the port for " + purpose + " must be between 0 and " + MAX + ", but is " + port);
    }
    return port;
  }

  /** Holds a port until the socket is closed, just before a server binds it. 0 picks a free one. */
  public static ServerSocket reserve(int port, String purpose) {
    try {
      return bind(check(port, purpose));
    } catch (IOException e) {
      throw new FedstreamException(
          Code.UNAVAILABLE,
          "port " + port + " is not free for " + purpose + " (" + e.getMessage() + ")",
          e);
    }
  }

  private static ServerSocket bind(int port) throws IOException {
    return new ServerSocket(port, 1, InetAddresses.forString(LOOPBACK));
  }
}

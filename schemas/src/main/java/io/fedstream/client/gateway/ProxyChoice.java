package io.fedstream.client.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import okhttp3.Credentials;
import okhttp3.HttpUrl;
import okhttp3.OkHttpClient;

/**
 * Reads {@code HTTPS_PROXY} and {@code NO_PROXY}, as curl does. Without them, Java's settings hold.
 */
final class ProxyChoice {
  private ProxyChoice() {}

  static void apply(OkHttpClient.Builder client, HttpUrl gateway, Map<String, String> environment) {
    String named = variable(environment, "https_proxy");
    if (!gateway.isHttps() || isExempt(gateway, variable(environment, "no_proxy"))) {
      client.proxy(Proxy.NO_PROXY);
    } else if (!named.isEmpty()) {
      HttpUrl proxy = HttpUrl.parse(named.contains("://") ? named : "http://" + named);
      if (proxy == null || proxy.isHttps()) {
        throw FedstreamException.invalid("HTTPS_PROXY must be as in http://proxy:3128");
      }
      client.proxy(
          new Proxy(
              Proxy.Type.HTTP, InetSocketAddress.createUnresolved(proxy.host(), proxy.port())));
      if (!proxy.username().isEmpty()) {
        logIn(client, Credentials.basic(proxy.username(), proxy.password(), UTF_8));
      }
    }
  }

  private static void logIn(OkHttpClient.Builder client, String login) {
    client.proxyAuthenticator(
        (route, challenge) ->
            challenge.request().header("Proxy-Authorization") != null
                ? null // It was refused.
                : challenge.request().newBuilder().header("Proxy-Authorization", login).build());
  }

  private static boolean isExempt(HttpUrl gateway, String list) {
    List<String> names = List.of("." + gateway.host(), "." + gateway.host() + ":" + gateway.port());
    return Stream.of(list.toLowerCase(Locale.ROOT).split("[,\\s]+"))
        .filter(entry -> !entry.isEmpty())
        .anyMatch(
            entry ->
                entry.equals("*")
                    || names.stream()
                        .anyMatch(name -> name.endsWith("." + entry.replaceFirst("^\\*?\\.", ""))));
  }

  private static String variable(Map<String, String> environment, String name) {
    String lower = environment.getOrDefault(name, "").strip();
    return lower.isEmpty()
        ? environment.getOrDefault(name.toUpperCase(Locale.ROOT), "").strip()
        : lower;
  }
}

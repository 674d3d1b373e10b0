package io.fedstream.client.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import okhttp3.HttpUrl;
import okhttp3.tls.HandshakeCertificates;
import org.jspecify.annotations.Nullable;

/** A gateway's address, the token for it, and whom to trust. No message shows the token. */
public final class GatewayLogin {
  private static final Pattern URL = Pattern.compile("(?i)https?://.*", Pattern.DOTALL);
  private static final Pattern TOKEN = Pattern.compile("[A-Za-z0-9._~+/=-]{1,512}");
  private static final Pattern ADDRESS = Pattern.compile("[0-9.]+|.*:.*");
  private static final int MAX_PEM_BYTES = 4 << 20;

  private final HttpUrl url;
  private final @Nullable String token;
  private final @Nullable HandshakeCertificates trust;

  private GatewayLogin(HttpUrl url, @Nullable String token, @Nullable HandshakeCertificates trust) {
    this.url = url;
    this.token = token;
    this.trust = trust;
  }

  public static boolean isUrl(String address) {
    return URL.matcher(address).matches();
  }

  public static GatewayLogin at(String address) {
    HttpUrl url = HttpUrl.parse(address);
    if (url == null || !url.username().isEmpty() || url.query() != null || url.fragment() != null) {
      throw FedstreamException.invalid(
          "a gateway's URL must be as in https://host:8443, with no login and no query");
    }
    if (!url.isHttps() && !isLoopback(url.host())) {
      throw FedstreamException.invalid(
          "http:// would send the token and the model unencrypted to "
              + Text.quote(url.host())
              + ": use https://");
    }
    // With or without the API's own path.
    String path = url.encodedPath().replaceFirst("(/v1)?/*$", "/v1");
    return new GatewayLogin(url.newBuilder().encodedPath(path).build(), null, null);
  }

  /** White space and a byte order mark around it are dropped. */
  public GatewayLogin withToken(String text) {
    String bare = text.replace("\uFEFF", "").strip();
    if (!TOKEN.matcher(bare).matches()) {
      throw FedstreamException.invalid(
          "the token must be the one word that fedstream invite printed");
    }
    return new GatewayLogin(url, bare, trust);
  }

  public GatewayLogin withAuthority(Path pemFile) {
    HandshakeCertificates.Builder trusted = new HandshakeCertificates.Builder();
    certificates("the CA file", pemFile).forEach(trusted::addTrustedCertificate);
    return new GatewayLogin(url, token, trusted.build());
  }

  /** Those of a PEM file, in its order. {@code what} is as in "the CA file". */
  public static List<X509Certificate> certificates(String what, Path pemFile) {
    String subject = what + " " + Text.quote(pemFile.toString());
    try (InputStream in = Files.newInputStream(pemFile)) {
      // Java's parser stumbles over a key in the same file, and over a byte order mark.
      List<X509Certificate> found = new ArrayList<>();
      Matcher blocks =
          Pattern.compile("-----BEGIN CERTIFICATE-----([^-]++)-----END CERTIFICATE-----")
              .matcher(new String(in.readNBytes(MAX_PEM_BYTES), UTF_8));
      while (blocks.find()) {
        var der = new ByteArrayInputStream(Base64.getMimeDecoder().decode(blocks.group(1)));
        found.add(
            (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(der));
      }
      if (found.isEmpty()) {
        throw FedstreamException.invalid(subject + " holds no certificate in PEM");
      }
      return found;
    } catch (IOException e) {
      throw FedstreamException.invalid(subject + " is missing or cannot be read");
    } catch (CertificateException | IllegalArgumentException e) {
      throw FedstreamException.invalid(subject + " holds a damaged certificate");
    }
  }

  HttpUrl url() {
    return url;
  }

  String token() {
    if (token == null) {
      throw new FedstreamException(
          Code.UNAUTHENTICATED, "a gateway needs a token, which fedstream invite makes");
    }
    return token;
  }

  Optional<HandshakeCertificates> trust() {
    return Optional.ofNullable(trust);
  }

  /** Looks no name up, since another lookup could give another answer. */
  static boolean isLoopback(String host) {
    try {
      return host.equals("localhost")
          || (ADDRESS.matcher(host).matches() && InetAddress.getByName(host).isLoopbackAddress());
    } catch (UnknownHostException e) {
      return false;
    }
  }
}

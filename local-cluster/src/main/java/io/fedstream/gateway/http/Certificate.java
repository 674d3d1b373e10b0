package io.fedstream.gateway.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.gateway.GatewayLogin;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.InvalidKeyException;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.SignatureException;
import java.security.cert.X509Certificate;
import java.util.List;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.x9.X9ObjectIdentifiers;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;
import org.bouncycastle.openssl.jcajce.JcaPEMKeyConverter;
import org.eclipse.jetty.util.ssl.SslContextFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The gateway's certificate and key, from PEM files. */
public final class Certificate {
  private static final Logger LOG = LoggerFactory.getLogger(Certificate.class);
  private static final int MAX_KEY_BYTES = 1 << 20;

  /** The store exists only in memory, but Java wants one. */
  private static final String PASSWORD = "none";

  private final Path chainFile;
  private final Path keyFile;
  private final SslContextFactory.Server factory = new SslContextFactory.Server();
  private List<Long> loadedTimes;

  public Certificate(Path chainFile, Path keyFile) {
    this.chainFile = chainFile;
    this.keyFile = keyFile;
    loadedTimes = times();
    factory.setKeyStore(load());
    factory.setKeyStorePassword(PASSWORD);
    factory.setSslSessionCacheSize(1_000);
  }

  /** Takes up files that were renewed. Until both are whole, the old certificate serves. */
  public void reloadIfChanged() {
    List<Long> times = times();
    if (!times.equals(loadedTimes)) {
      loadedTimes = times;
      try {
        KeyStore renewed = load();
        factory.reload(changing -> changing.setKeyStore(renewed));
      } catch (Exception e) {
        LOG.warn("The changed certificate is not used: {}", e.getMessage());
      }
    }
  }

  SslContextFactory.Server factory() {
    return factory;
  }

  private List<Long> times() {
    return List.of(chainFile.toFile().lastModified(), keyFile.toFile().lastModified());
  }

  private KeyStore load() {
    List<X509Certificate> chain = GatewayLogin.certificates("the certificate file", chainFile);
    PrivateKey key = readKey();
    try {
      if (!belongs(key, chain.get(0))) {
        throw FedstreamException.invalid(
            keyName()
                + " is not that of the first certificate in "
                + Text.quote(chainFile.toString()));
      }
      KeyStore store = KeyStore.getInstance("JKS");
      store.load(null, null);
      store.setKeyEntry(
          "gateway", key, PASSWORD.toCharArray(), chain.toArray(X509Certificate[]::new));
      return store;
    } catch (GeneralSecurityException | IOException e) {
      throw FedstreamException.invalid(
          keyName() + " holds a kind of key that Java cannot use for TLS");
    }
  }

  private PrivateKey readKey() {
    try (InputStream in = Files.newInputStream(keyFile);
        PEMParser parser =
            new PEMParser(
                new StringReader(
                    new String(in.readNBytes(MAX_KEY_BYTES), UTF_8).replace("\uFEFF", "")))) {
      for (Object part = parser.readObject(); part != null; part = parser.readObject()) {
        Object key = part instanceof PEMKeyPair pair ? pair.getPrivateKeyInfo() : part;
        if (key instanceof PrivateKeyInfo info) {
          return new JcaPEMKeyConverter()
              .setAlgorithmMapping(X9ObjectIdentifiers.id_ecPublicKey, "EC")
              .getPrivateKey(info);
        }
      }
      throw FedstreamException.invalid(keyName() + " holds no unencrypted private key in PEM");
    } catch (IOException | IllegalStateException e) {
      throw FedstreamException.invalid(keyName() + " is missing, cannot be read, or is damaged");
    }
  }

  private static boolean belongs(PrivateKey key, X509Certificate certificate)
      throws GeneralSecurityException {
    Signature signature =
        Signature.getInstance(
            switch (key.getAlgorithm()) {
              case "RSA" -> "SHA256withRSA";
              case "EC" -> "SHA256withECDSA";
              default -> key.getAlgorithm();
            });
    signature.initSign(key);
    byte[] signed = signature.sign();
    try {
      signature = Signature.getInstance(signature.getAlgorithm());
      signature.initVerify(certificate.getPublicKey());
      return signature.verify(signed);
    } catch (InvalidKeyException | SignatureException ofAnotherKind) {
      return false;
    }
  }

  private String keyName() {
    return "the key file " + Text.quote(keyFile.toString());
  }
}

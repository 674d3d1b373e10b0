package io.fedstream.gateway;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import okhttp3.tls.HeldCertificate;

/** A private authority, and a certificate from it for loopback, as PEM files. */
public record TestCertificate(Path authority, Path chain, Path key) {
  public static TestCertificate in(Path folder) throws IOException {
    HeldCertificate root = new HeldCertificate.Builder().certificateAuthority(0).build();
    HeldCertificate leaf =
        new HeldCertificate.Builder().signedBy(root).addSubjectAlternativeName("127.0.0.1").build();
    return new TestCertificate(
        Files.writeString(folder.resolve("ca.pem"), root.certificatePem()),
        Files.writeString(folder.resolve("chain.pem"), leaf.certificatePem()),
        Files.writeString(folder.resolve("key.pem"), leaf.privateKeyPkcs8Pem()));
  }

  public String[] options() {
    return new String[] {"--tls-cert", chain.toString(), "--tls-key", key.toString()};
  }
}

package io.fedstream.kafka;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.round.machine.Signer;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;

/** Where a secret lies, and its fingerprint at submission. No message here shows any of it. */
public record SecretFile(String path, String fingerprint) implements Serializable {
  private static final int MIN_BYTES = 16;
  private static final int MAX_BYTES = 65_536;

  public static SecretFile at(Path file) {
    String path = file.toAbsolutePath().toString();
    return new SecretFile(path, Signer.fingerprint(read(path)));
  }

  /**
   * With another secret this process would take true markers for forged ones, or draw other noise.
   */
  public byte[] bytes() {
    byte[] secret = read(path);
    if (!Signer.fingerprint(secret).equals(fingerprint)) {
      throw TopicSetup.unfit(
          "the secret file "
              + Text.quote(path)
              + " on this TaskManager differs from the one that the job was submitted with");
    }
    return secret;
  }

  /** Space around the secret is dropped, so that copies of the file agree. */
  public static byte[] read(String path) {
    String subject = "the secret file " + Text.quote(path);
    byte[] content;
    try (InputStream in = Files.newInputStream(Path.of(path))) {
      content = in.readNBytes(MAX_BYTES + 1);
    } catch (IOException e) {
      throw FedstreamException.invalid(subject + " is missing or cannot be read");
    }
    byte[] secret = new String(content, ISO_8859_1).strip().getBytes(ISO_8859_1);
    if (secret.length < MIN_BYTES || content.length > MAX_BYTES) {
      throw FedstreamException.invalid(
          subject + " must hold " + MIN_BYTES + " to " + MAX_BYTES + " bytes");
    }
    return secret;
  }
}

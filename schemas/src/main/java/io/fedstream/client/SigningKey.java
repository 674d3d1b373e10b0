package io.fedstream.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.wire.Keys;
import io.fedstream.wire.SignedHeaders;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.KeyPair;
import java.security.PrivateKey;

/** A site's Ed25519 private key, for {@link Update#signedBy}. Its file is PKCS #8 in PEM. */
@PublicApi
public final class SigningKey {
  private static final int MAX_FILE_BYTES = 16_384;

  private final PrivateKey key;

  private SigningKey(PrivateKey key) {
    this.key = key;
  }

  /**
   * Writes a new key, which only its owner may read, and replaces no file. Returns the public key,
   * for the roster.
   */
  public static String create(Path file) {
    KeyPair pair = Keys.generate();
    try {
      if (file.getFileSystem().supportedFileAttributeViews().contains("posix")) {
        Files.createFile(
            file,
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
      } else {
        Files.createFile(file);
      }
      Files.writeString(file, Keys.pem(pair.getPrivate()));
    } catch (FileAlreadyExistsException e) {
      throw new FedstreamException(
          Code.ALREADY_EXISTS, subject(file) + " exists already, and a key is never replaced", e);
    } catch (IOException e) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          subject(file) + " cannot be written: its folder is missing or read-only",
          e);
    }
    return Keys.hex(pair.getPublic());
  }

  public static SigningKey read(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      return Keys.privateKey(new String(in.readNBytes(MAX_FILE_BYTES), UTF_8))
          .map(SigningKey::new)
          .orElseThrow(
              () ->
                  FedstreamException.invalid(
                      subject(file)
                          + " holds no unencrypted Ed25519 private key in PEM: fedstream keygen"
                          + " makes one"));
    } catch (IOException e) {
      throw FedstreamException.invalid(subject(file) + " is missing or cannot be read");
    }
  }

  /** The site that has this key in a policy. */
  @InternalApi
  public String siteIn(SecurePolicy policy) {
    return policy.siteOf(key).getClient();
  }

  PrivateKey key() {
    return key;
  }

  String sign(SignedHeaders headers) {
    return headers.sign(key);
  }

  private static String subject(Path file) {
    return "the key file " + Text.quote(file.toString());
  }
}

package io.fedstream.wire;

import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.Message;
import io.fedstream.tensor.Bytes;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import org.apache.commons.io.function.Uncheck;

/** The digest of the {@code sha256} header, in lower-case hex. */
public final class Sha256 {
  private Sha256() {}

  public static MessageDigest newDigest() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every Java runtime has SHA-256", e);
    }
  }

  public static String hex(MessageDigest digest) {
    return HexFormat.of().formatHex(digest.digest());
  }

  public static String of(byte[] bytes) {
    return of(Bytes.wrap(bytes));
  }

  public static String of(Bytes bytes) {
    MessageDigest digest = newDigest();
    bytes.forEachRun(digest::update);
    return hex(digest);
  }

  /** The same for two messages that differ only in the order of their maps' keys. */
  public static String of(Message message) {
    byte[] bytes = new byte[message.getSerializedSize()];
    CodedOutputStream out = CodedOutputStream.newInstance(bytes);
    out.useDeterministicSerialization();
    Uncheck.run(() -> message.writeTo(out));
    return of(bytes);
  }
}

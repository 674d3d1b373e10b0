package io.fedstream.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.proto.SignedMessage;
import io.fedstream.round.harness.Consortium;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.wire.Encoding;
import java.nio.file.Path;
import java.util.List;

/**
 * The input is read as a policy file, as a {@code secure} header, and as the message in one. Each
 * may be refused, but only with a sentence.
 */
public final class SecureFuzzer {
  private static final SecureMessages ROUND =
      new SecureMessages(new Consortium(Path.of("")).policy(), 1, "");

  private SecureFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) {
    mayRefuse(
        () -> {
          SecurePolicy policy = SecurePolicy.parse(input);
          assertThat(SecurePolicy.parse(Encoding.JSON.encode(policy.content())).digest())
              .isEqualTo(policy.digest());
          assertThat(policy.fixedPoint().stepExponent()).isLessThanOrEqualTo(-24);
        });
    SignedMessage unsigned =
        SignedMessage.newBuilder().setMessage(ByteString.copyFrom(input)).build();
    for (String header : List.of(new String(input, UTF_8), SecureMessages.header(unsigned))) {
      mayRefuse(
          () -> {
            ROUND.verified(SecureMessages.ofHeader(header));
            throw new AssertionError("a message that nobody has signed was taken");
          });
    }
  }

  private static void mayRefuse(Runnable reading) {
    try {
      reading.run();
    } catch (FedstreamException refusal) {
      assertThat(refusal.getMessage()).isNotBlank();
    }
  }
}

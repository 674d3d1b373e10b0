package io.fedstream.secure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import org.junit.jupiter.api.Test;

/** The numbers are RFC 9180's test vector for this suite in base mode, as the CFRG publishes it. */
class SealsTest {
  private static final ByteString PRIVATE_KEY =
      ByteString.fromHex("497b4502664cfea5d5af0b39934dac72242a74f8480451e1aee7d6a53320333d");
  private static final ByteString PUBLIC_KEY =
      ByteString.fromHex("430f4b9859665145a6b1ba274024487bd66f03a2dd577d7753c68d7d7d00c00c");
  private static final ByteString SEAL =
      ByteString.fromHex(
          "6c93e09869df3402d7bf231bf540fadd35cd56be14f97178f0954db94b7fc256"
              + "e5d84cd531cfb583096e7cfa9641bd3079cf3a91cda813c52deb5f512be9931980a41de125a925cdad859d5b7a");
  private static final byte[] INFO = "Ode on a Grecian Urn".getBytes(UTF_8);
  private static final byte[] ASSOCIATED = "Count-0".getBytes(UTF_8);
  private static final byte[] PLAIN = "Beauty is truth, truth beauty".getBytes(UTF_8);

  @Test
  void theStandardsCiphertextOpens() {
    assertThat(Seals.open(PRIVATE_KEY, INFO, ASSOCIATED, SEAL).orElseThrow()).isEqualTo(PLAIN);
  }

  @Test
  void whatIsSealedToTheStandardsKeyOpensOnlyWithThatKeyAndInfo() {
    ByteString seal = Seals.seal(PUBLIC_KEY, INFO, PLAIN).orElseThrow();
    byte[] none = new byte[0];

    assertThat(Seals.open(PRIVATE_KEY, INFO, none, seal).orElseThrow()).isEqualTo(PLAIN);
    assertThat(Seals.open(PRIVATE_KEY, none, none, seal)).isEmpty();
    assertThat(Seals.open(Seals.newPair().privateKey(), INFO, none, seal)).isEmpty();
    for (int length = 0; length < seal.size(); length++) {
      assertThat(Seals.open(PRIVATE_KEY, INFO, none, seal.substring(0, length))).isEmpty();
    }
    assertThat(Seals.open(PRIVATE_KEY, INFO, none, ByteString.copyFrom(new byte[80]))).isEmpty();
  }
}

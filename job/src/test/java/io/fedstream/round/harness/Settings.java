package io.fedstream.round.harness;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.Signer;
import io.fedstream.wire.Encoding;

/** How a job is run. Apart from the encoding, none of it may change an outcome. */
public record Settings(long cacheBytes, long stepBytes, Encoding encoding, int parallelism) {
  public static final Settings ROOMY =
      new Settings(64 << 20, Lane.Source.STEP_BYTES, Encoding.PROTOBUF, 2);

  /** Every chunk is read again, and a lane gives way after each record that it reads again. */
  public static final Settings TIGHT = new Settings(0, 1, Encoding.PROTOBUF, 3);

  public Settings(long cacheBytes, long stepBytes, Encoding encoding) {
    this(cacheBytes, stepBytes, encoding, 1);
  }

  public static Signer signer(String topicId) {
    return new Signer("the secret of the tests".getBytes(UTF_8), topicId);
  }

  public static Signer markers() {
    return signer("updates-id");
  }

  public static Signer settingsSigner() {
    return signer("commands-id");
  }

  public static Feedback feedback() {
    return new Feedback(signer("feedback"));
  }

  public static Noise noise(byte[] context) {
    return Noise.of("the noise secret of the tests".getBytes(UTF_8), context);
  }
}

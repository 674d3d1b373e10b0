package io.fedstream.round;

import static io.fedstream.round.harness.Draft.update;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static io.fedstream.round.harness.Rig.TASK;
import static io.fedstream.round.harness.Starts.fcpSum;
import static io.fedstream.round.harness.Starts.mean;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Cause;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Keys;
import io.fedstream.wire.Sha256;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.Signature;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SignaturesTest {
  private static final KeyPair A = Keys.generate();
  private static final KeyPair B = Keys.generate();
  private static final String ROSTER = "'roster': [" + seat("a", A) + ", " + seat("b", B) + "]";

  private final Rig rig = new Rig(2);

  private static String seat(String client, KeyPair key) {
    return "{'client': '%s', 'maxWeight': 10, 'publicKey': '%s'}"
        .formatted(client, Keys.hex(key.getPublic()));
  }

  private static Draft signed(Draft draft, KeyPair key, int chunks) {
    return signed(draft, key, chunks, "fedstream-update-1");
  }

  /** By the documented recipe, with none of the product's code. */
  private static Draft signed(Draft draft, KeyPair key, int chunks, String form, String... more) {
    String round = draft.headers().get(Headers.ROUND);
    String sha256 = Sha256.of(draft.value());
    Stream<String> fields =
        Stream.of(
            form,
            TASK,
            round.equals("current") ? "current/" + draft.headers().get(Headers.BASE) : round,
            draft.client(),
            draft.headers().getOrDefault(Headers.WEIGHT, ""),
            "" + chunks,
            sha256);
    String message =
        Stream.concat(fields, Stream.of(more))
            .map(field -> field.getBytes(UTF_8).length + ":" + field + ",")
            .collect(Collectors.joining());
    try {
      Signature signer = Signature.getInstance("Ed25519");
      signer.initSign(key.getPrivate());
      signer.update(message.getBytes(UTF_8));
      return draft
          .with(Headers.SHA256, sha256)
          .with(Headers.SIGNATURE, HexFormat.of().formatHex(signer.sign()));
    } catch (GeneralSecurityException e) {
      throw new AssertionError(e);
    }
  }

  @ParameterizedTest
  @CsvSource({"metrics, '{\"loss\": 99}'", "format, npz", "base, abc", "upload, other"})
  void aCopyOfAChunkWithAnotherHeaderChangesNothing(String header, String value) {
    KeyPair key = Keys.generate();
    rig.ask(1, Starts.mean("'roster': [" + seat("a", key) + "]"));
    List<Draft> chunks =
        signed(Draft.update("a", 3), key, 2, "fedstream-update-2", "u", "safetensors", "", "")
            .chunks("u", 2);

    assertThat(causes(chunks.get(0).with(header, value))).containsExactly(Cause.BAD_SIGNATURE);
    rig.send(chunks);
    rig.ask(1, Rig.COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(3);
    assertThat(rig.out().manifest(1).hasMetrics()).isFalse();
  }

  @Test
  void aScoreNeedsASignatureOverItsMetrics() {
    rig.ask(1, Starts.mean(ROSTER));
    Draft score = Draft.score("a", "{'acc': 1}").weight(2);
    String metrics = score.headers().get(Headers.METRICS);
    Draft real = signed(score, A, 1, "fedstream-update-2", "", "", "", metrics);
    Draft update =
        signed(
            update("a", 1).with(Headers.METRICS, metrics),
            A,
            1,
            "fedstream-update-2",
            "",
            "safetensors",
            "",
            metrics);

    assertThat(
            List.of(
                score,
                signed(score, A, 1),
                real.with(Headers.METRICS, "{}"),
                real.weight(3),
                signed(score, B, 1, "fedstream-update-2", "", "", "", metrics)))
        .allSatisfy(forged -> assertThat(causes(forged)).containsExactly(Cause.BAD_SIGNATURE));
    assertThat(causes(withBytes(update, new byte[0]).with(Headers.TYPE, Headers.TYPE_SCORE)))
        .containsExactly(Cause.DIGEST_MISMATCH);
    assertThat(causes(real.without(Headers.TYPE))).containsExactly(Cause.UNREADABLE);
    assertThat(causes(real)).containsExactly(Cause.NO_CAUSE);
    assertThat(causes(update)).containsExactly(Cause.NO_CAUSE);
  }

  private static Draft withBytes(Draft draft, byte[] value) {
    return new Draft(draft.client(), draft.partition(), value, draft.headers());
  }

  private List<Cause> causes(Draft draft) {
    LogRecord record = rig.send(draft);
    rig.run();
    return rig.out().causes(record);
  }

  @Test
  void aChangeToAnySignedFieldIsRejectedAndCostsNoTurn() {
    rig.ask(1, fcpSum(ROSTER));
    Draft real = signed(update("a", 1).weight(2), A, 1);

    assertThat(
            List.of(
                update("a", 9),
                signed(update("a", 9), B, 1),
                new Draft("b", 0, real.value(), real.headers()),
                real.weight(3),
                real.without(Headers.WEIGHT),
                real.without(Headers.SHA256),
                real.with(Headers.SHA256, "0".repeat(64)),
                real.chunks("u", 2).get(0),
                real.with(Headers.SIGNATURE, "?"),
                real.with(Headers.SIGNATURE, "f".repeat(128)),
                real.with(Headers.SIGNATURE, "f".repeat(9999))))
        .allSatisfy(forged -> assertThat(causes(forged)).containsExactly(Cause.BAD_SIGNATURE));
    assertThat(rig.snapshot().stateBytes())
        .doesNotContainKeys("lane/uploads", "lane/settled", "ledger/claims");
    assertThat(causes(real)).containsExactly(Cause.NO_CAUSE);
    rig.ask(1, COMPLETE);
    assertThat(rig.out().value(1)).isEqualTo(1);
    rig.assertVerifies(1);
  }

  /** In an FCP round any other invalid update closes its client. */
  @Test
  void copiedHeadersOnOtherBytesCostNoTurn() {
    rig.ask(1, fcpSum(ROSTER));
    Draft real = signed(update("a", 1), A, 1);

    assertThat(causes(withBytes(real, update("a", 9).value())))
        .containsExactly(Cause.DIGEST_MISMATCH);
    assertThat(causes(real.with(Headers.FORMAT, "npz"))).containsExactly(Cause.UNREADABLE);
    assertThat(causes(real.with(Headers.VERSION, "7"))).containsExactly(Cause.BAD_HEADER);
    assertThat(causes(real.to(1))).containsExactly(Cause.NO_CAUSE);
    assertThat(causes(signed(update("b", Float.NaN), B, 1))).containsExactly(Cause.NOT_FINITE);
    assertThat(causes(signed(update("b", 1), B, 1))).containsExactly(Cause.CLIENT_CLOSED);
  }

  @Test
  void anUnsignedChunkCannotSpoilAnUpload() {
    rig.ask(1, mean(ROSTER));
    List<Draft> real = signed(update("a", 1), A, 2).chunks("u", 2);
    rig.send(real.get(0));

    assertThat(causes(update("a", 9).chunks("u", 2).get(1))).containsExactly(Cause.BAD_SIGNATURE);
    assertThat(causes(real.get(1))).containsExactly(Cause.NO_CAUSE);
  }

  @Test
  void anUpdateCountsInNoLaterRoundAndAReplacedKeySignsNothing() {
    Draft first = signed(update("a", 1), A, 1);
    rig.send(first);
    rig.ask(1, mean(ROSTER));
    rig.ask(1, COMPLETE);
    rig.ask(2, mean("'roster': [" + seat("a", A) + ", " + seat("b", Keys.generate()) + "]"));

    assertThat(rig.out().members(1)).containsExactly("a");
    assertThat(causes(first.round(2))).containsExactly(Cause.BAD_SIGNATURE);
    assertThat(causes(signed(update("b", 1).round(2), B, 1))).containsExactly(Cause.BAD_SIGNATURE);
    assertThat(causes(signed(update("a", 1).round(2).weight(11), A, 1)))
        .containsExactly(Cause.BAD_WEIGHT);
  }

  @Test
  void anAsynchronousUpdateIsBoundToItsBaseAndItsUploadVerifiesAcrossRounds() {
    rig.ask(1, mean(ROSTER, "'async': {}", "'goal': 1", "'base': 'none'"));
    Draft ofA = signed(update("a", 1).with(Headers.ROUND, "current").with(Headers.BASE, 0), A, 1);
    Draft bare = update("b", 3).with(Headers.ROUND, "current").with(Headers.BASE, 0);
    List<Draft> ofB = signed(bare, B, 2).chunks("u", 2);
    rig.send(ofB.get(0));
    rig.send(withBytes(bare, new byte[90]).chunks("u", 2).get(0));

    assertThat(causes(ofA)).containsExactly(Cause.NO_CAUSE);
    assertThat(causes(ofA)).containsExactly(Cause.DUPLICATE);
    assertThat(causes(ofA.with(Headers.BASE, 1))).containsExactly(Cause.BAD_SIGNATURE);
    assertThat(causes(ofB.get(1))).containsExactly(Cause.NO_CAUSE);
    rig.assertVerifies(2);
  }
}

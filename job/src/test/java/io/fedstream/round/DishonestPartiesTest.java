package io.fedstream.round;

import static io.fedstream.round.Expect.assertAborted;
import static io.fedstream.round.Tensors.floats;
import static io.fedstream.round.harness.Consortium.signed;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import com.google.protobuf.util.Values;
import io.fedstream.proto.Answer;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.SignedMessage;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TicketRequest;
import io.fedstream.round.harness.Consortium;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.secure.KeyHolder;
import io.fedstream.secure.Masker;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecureRecord;
import io.fedstream.secure.proto.HeldRound;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** In each test the job, a site or a holder tries to break one rule of a secure round. */
class DishonestPartiesTest {
  private static final Map<String, Tensor> MODEL = Map.of("w", floats(1));

  private final Rig rig = new Rig(2);
  private Consortium consortium;
  private TaskState.OpenRound open;
  private int attempts;

  @BeforeEach
  void offer(@TempDir Path folder) {
    consortium = new Consortium(folder);
    assertThat(rig.ask(1, Starts.mean(consortium.setting())).getMessage()).isEmpty();
    open = consortium.offer(rig);
  }

  @AfterEach
  void part() {
    consortium.close();
  }

  @Test
  void aSecondRequestGetsTheFirstAnswerEvenAfterAKill() throws IOException {
    List<SignedMessage> four = tickets("a", "b", "c", "d");
    Path file = consortium.folder().resolve("h1/round");
    assertThat(HeldRound.parseFrom(Files.readAllBytes(file)).getUpdatesKey()).hasSize(32);
    SecureRecord first = ask(four);
    byte[] sum = first.values().toArray();
    consortium.kill("h1");

    SecureRecord second = ask(four.subList(0, 3));

    assertThat(second.message()).isEqualTo(first.message());
    assertThat(second.values().toArray()).hasSize(8).isEqualTo(sum);
    HeldRound held = HeldRound.parseFrom(Files.readAllBytes(file));
    assertThat(held.getUpdatesKey().concat(held.getScoresKey())).isEmpty();
  }

  @Test
  void aRefusalUsesUpTheKeyToo() {
    List<SignedMessage> three = tickets("a", "b", "c");

    assertThat(refusal(three.subList(0, 2))).contains("2 ticket(s)", "minMembers is 3");
    assertThat(refusal(three)).contains("2 ticket(s)");
  }

  @Test
  void twoProcessesCannotShareAHoldersKeys() {
    assertThatThrownBy(
            () ->
                new KeyHolder(
                    consortium.policy(), Consortium.key("h1"), consortium.folder().resolve("h1")))
        .hasMessageContaining("another holder is using it");
  }

  @Test
  void aHolderOffersOnceForEachRoundAndInRisingOrder() {
    List<SignedMessage> tickets = tickets("a", "b", "c");
    consortium.kill("h1");
    KeyHolder holder = consortium.holder("h1");

    assertThat(holder.offer(open).message()).isEqualTo(open.getSecure().getOffers(0));
    assertThatThrownBy(() -> holder.offer(withStart(start -> start.setGoal(3))))
        .hasMessageContaining("another Start");
    holder.offer(open.toBuilder().setRound(2).build());
    assertThatThrownBy(() -> holder.offer(open)).hasMessageContaining("rounds only rise");
    assertThatThrownBy(() -> ask(tickets)).hasMessageContaining("rounds only rise");
  }

  @Test
  void aRoundThatHasEndedLeavesNoKey() {
    List<SignedMessage> tickets = tickets("a", "b", "c");
    consortium.holder("h1").forgetThrough(1);

    assertThat(refusal(tickets)).contains("no longer has the keys");
  }

  @Test
  void aSiteJoinsOneSumOfARoundEvenIfHoldersHelpWithASecond() {
    update("a");
    TaskState.OpenRound otherStart = offeredAnew(withStart(start -> start.setGoal(3)));

    assertThatThrownBy(() -> consortium.site("a", otherStart, Masker.NO_BASE))
        .hasMessageContaining("already answered");
    assertThatThrownBy(() -> consortium.site("a", offeredAnew(open), Masker.NO_BASE))
        .hasMessageContaining("already answered");
    assertThatThrownBy(() -> consortium.site("a", open, "0".repeat(64)))
        .hasMessageContaining("already answered");
    assertThat(update("a").values().size()).isEqualTo(8);
  }

  @Test
  void aSiteTakesOnlyItsHoldersOffersForThisVeryRound() {
    SignedMessage own = open.getSecure().getOffers(0);
    SignedMessage forged =
        SecureMessages.signed(SecureMessages.unverified(own), Consortium.key("operator"));

    assertSiteRefuses(
        withOffers(forged, open.getSecure().getOffers(1)), "not signed with the policy's key");
    assertSiteRefuses(withOffers(own, own), "one offer from each");
    assertSiteRefuses(withOffers(own), "one offer from each");
    assertSiteRefuses(open.toBuilder().setRound(2).build(), "is for round 1");
    assertSiteRefuses(
        withStart(start -> start.getConfigBuilder().putFields("lr", Values.of(0))),
        "another Start");
    assertSiteRefuses(
        withStart(start -> start.getResolvedBuilder().clearPolicySha256()), "without a policy");
    assertSiteRefuses(
        withStart(start -> start.getResolvedBuilder().setPolicySha256("0")), "another policy");
  }

  @Test
  void aSiteSealsNothingToAKeyThatHidesNothing() {
    SecureMessage.Builder weak =
        SecureMessages.unverified(open.getSecure().getOffers(0)).toBuilder();
    weak.getOfferBuilder().setUpdatesKey(ByteString.copyFrom(new byte[32]));
    open =
        withOffers(
            SecureMessages.signed(weak.build(), Consortium.key("h1")),
            open.getSecure().getOffers(1));

    assertThatThrownBy(() -> update("a"))
        .hasMessageContaining("holder 'h1' has offered a key that hides nothing");
  }

  @Test
  void theOperatorCannotFillARoundWithTicketsOfItsOwn() {
    SignedMessage stranger =
        altered(update("c"), "operator", ticket -> ticket.setClient("operator")).message();

    assertThat(refusal(List.of(update("a").message(), update("b").message(), stranger)))
        .contains("'operator' is from nobody");
  }

  @Test
  void norSignOneInASitesName() {
    SignedMessage forged = altered(update("c"), "operator", ticket -> {}).message();

    assertThat(refusal(List.of(update("a").message(), update("b").message(), forged)))
        .contains("'c' is not signed");
  }

  @Test
  void norCountASitesRetryAsAnotherSite() {
    assertThat(refusal(tickets("a", "b", "c", "a"))).contains("two tickets of site 'a'");
  }

  @Test
  void norPassAScoreOffAsAnUpdate() {
    SignedMessage score = site("c").score(1, Map.of()).message();

    assertThat(refusal(List.of(update("a").message(), update("b").message(), score)))
        .contains("no ticket for an update");
  }

  static Stream<Arguments> departures() {
    return Stream.of(
        departure("is for round 2", ticket -> ticket.setRound(2)),
        departure("another Start", ticket -> ticket.setStart("0")),
        departure("another policy", ticket -> ticket.setPolicy("0")),
        departure(
            "other offers or another base", ticket -> ticket.getTicketBuilder().setOffers("0")),
        departure("other offers or another base", ticket -> ticket.getTicketBuilder().setBase("0")),
        departure("does not have the parts", ticket -> ticket.getTicketBuilder().clearSeals()));
  }

  @ParameterizedTest
  @MethodSource("departures")
  void allTicketsNameTheSameRoundStartOffersAndBase(
      String words, Consumer<SecureMessage.Builder> change) {
    SignedMessage odd = altered(update("c"), "c", change).message();

    assertThat(refusal(List.of(update("a").message(), update("b").message(), odd)))
        .contains("'c'", words);
  }

  @Test
  void aSealThatIsCopiedFromAnotherSiteDoesNotOpenAndNamesTheCopier() {
    SecureRecord victim = update("a");
    List<ByteString> seals = SecureMessages.unverified(victim.message()).getTicket().getSealsList();
    send(
        victim,
        update("b"),
        altered(
            update("c"), "c", ticket -> ticket.getTicketBuilder().clearSeals().addAllSeals(seals)));
    consortium.finish(rig);

    assertAborted(
        rig, Code.FAILED_PRECONDITION, "holder 'h1' refused", "the seal of site 'c' does not open");
    rig.assertVerifies(1);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void aRetryDrawsNewSeeds() {
    assertThat(update("a").values()).isNotEqualTo(update("a").values());
  }

  @ParameterizedTest
  @CsvSource({
    "1024.5, 1, loss, bound is 1024",
    "-2000, 1, loss, bound is 1024",
    "NaN, 1, loss, holds NaN",
    "Infinity, 1, loss, holds Infinity",
    "1, 0, loss, above 0",
    "1, -1, loss, above 0",
    "1, NaN, loss, above 0",
    "1, 5001, loss, maxWeight",
    "1, 1e-9, loss, too small",
    "1, 1, patients, no metric 'patients'"
  })
  void whatCannotBeMaskedFaithfullyIsAnErrorAtTheSite(
      double value, double weight, String metric, String words) {
    assertThatThrownBy(
            () ->
                site("a").update(Map.of("w", floats(value)), Map::of, weight, Map.of(metric, 1.0)))
        .hasMessageContaining(words);
  }

  @Test
  void aMetricThatTooFewSitesReportStaysMasked() {
    SecureRecord lone = site("a").update(MODEL, Map::of, 77, Map.of("loss", 0.5, "accuracy", 0.9));
    send(
        lone,
        site("b").update(MODEL, Map::of, 1, Map.of("loss", 0.5)),
        site("c").update(MODEL, Map::of, 1, Map.of("loss", 0.5)));
    rig.ask(1, COMPLETE);
    Answer answer =
        SecureMessages.unverified(
                consortium.holder("h1").answer(open, () -> rig.out().request(1)).message())
            .getAnswer();
    consortium.answer(rig, "h1", "h2");

    assertThat(answer.getUpdatesTallyList().subList(2, 6)).as("accuracy's masks").containsOnly(0L);
    assertThat(answer.getUpdatesTallyList().subList(6, 10)).as("loss's masks").doesNotContain(0L);
    assertThat(rig.out().manifest(1).getMetrics().getFieldsMap()).containsOnlyKeys("loss");
  }

  @Test
  void theJobKeepsOutWhatWouldSpoilTheSum() {
    SecureRecord good = update("a");
    Draft record = signed(good, 1).get(0);
    Bytes longer = Bytes.wrap(new byte[16]);

    assertThat(causeOf(Draft.update("a", 1))).isEqualTo(Cause.NOT_MASKED);
    assertThat(causeOf(record.weight(5))).isEqualTo(Cause.BAD_HEADER);
    assertThat(causeOf(record.with(Headers.METRICS, "{\"loss\": 1}"))).isEqualTo(Cause.BAD_HEADER);
    assertThat(causeOf(record.with(Headers.SECURE, "?"))).isEqualTo(Cause.BAD_TICKET);
    assertThat(causeOf(record.with(Headers.SECURE, SecureMessages.header(update("a").message()))))
        .isEqualTo(Cause.BAD_TICKET);
    assertThat(causeOf(new Draft("b", 0, record.value(), record.headers())))
        .isEqualTo(Cause.BAD_TICKET);
    assertThat(causeOf(altered(good, "a", ticket -> ticket.setStart("0"))))
        .isEqualTo(Cause.BAD_TICKET);
    assertThat(
            causeOf(
                altered(good, "a", ticket -> ticket.getTicketBuilder().setBase("0".repeat(64)))))
        .isEqualTo(Cause.STALE);
    assertThat(
            causeOf(
                altered(
                    new SecureRecord(longer, good.message()),
                    "a",
                    ticket -> ticket.getTicketBuilder().setValues(Sha256.of(longer)))))
        .isEqualTo(Cause.WRONG_SHAPE);
    assertThat(
            causeOf(
                altered(consortium.holder("h1").offer(open), "a", offer -> offer.setClient("a"))))
        .isEqualTo(Cause.NOT_ON_ROSTER);
    assertThat(causeOf(ask(tickets("a", "b", "c"))))
        .as("an answer before the request")
        .isEqualTo(Cause.BAD_TICKET);
    assertThat(causeOf(good)).isEqualTo(Cause.NO_CAUSE);
  }

  @Test
  void aSiteThatHoldsTooCannotPassItsAnswerOffAsATicket() {
    SecureRecord own = update("h2");
    List<Draft> chunks = signed(own, 2);
    SecureRecord asAnswer =
        altered(
            own, "h2", message -> message.getAnswerBuilder().setValues(Sha256.of(own.values())));
    send(update("a"), update("b"));
    rig.send(List.of(chunks.get(0), signed(asAnswer, 2).get(1), chunks.get(1)));
    rig.send(signed(update("h2"), 2));
    consortium.finish(rig);

    assertThat(rig.out().value(1)).isEqualTo(1);
  }

  @Test
  void nothingJoinsOnceTheHoldersAreAsked() {
    send(update("a"), update("b"), update("c"));
    rig.ask(1, COMPLETE);

    assertThat(causeOf(update("d"))).isEqualTo(Cause.LATE);
    assertThat(causeOf(site("d").score(1, Map.of()))).isEqualTo(Cause.LATE);
    consortium.answer(rig, "h1", "h1", "h2");
    assertThat(rig.out().members(1)).containsExactly("a", "b", "c");
    assertThat(rig.out().value(1)).isEqualTo(1);
  }

  @Test
  void aHolderWhoseMasksDoNotCancelAbortsTheRound() {
    send(update("a"), update("b"), update("c"));
    rig.ask(1, COMPLETE);
    SecureRecord honest = consortium.holder("h1").answer(open, () -> rig.out().request(1));
    send(altered(honest, "h1", answer -> answer.getAnswerBuilder().setUpdatesTally(0, 0)));
    consortium.answer(rig, "h2");

    assertAborted(rig, Code.FAILED_PRECONDITION, "do not cancel");
  }

  @Test
  void anAnswerToAnotherRequestAbortsTheRound() {
    send(update("a"), update("b"), update("c"));
    rig.ask(1, COMPLETE);
    send(ask(tickets("a", "b", "d")));
    consortium.answer(rig, "h2");

    assertAborted(rig, Code.FAILED_PRECONDITION, "holder 'h1' answered another request");
  }

  private static Arguments departure(String words, Consumer<SecureMessage.Builder> change) {
    return Arguments.of(words, change);
  }

  private Masker site(String id) {
    return consortium.site(id, open, Masker.NO_BASE);
  }

  private SecureRecord update(String id) {
    return site(id).update(MODEL, Map::of, 1, Map.of());
  }

  private List<SignedMessage> tickets(String... sites) {
    return Stream.of(sites).map(id -> update(id).message()).toList();
  }

  private SecureRecord ask(List<SignedMessage> tickets) {
    return consortium
        .holder("h1")
        .answer(
            open,
            () ->
                Bytes.wrap(
                    TicketRequest.newBuilder().addAllUpdates(tickets).build().toByteArray()));
  }

  private String refusal(List<SignedMessage> tickets) {
    SecureRecord record = ask(tickets);
    Answer answer = SecureMessages.unverified(record.message()).getAnswer();
    assertThat(record.values().size() + answer.getUpdatesTallyCount()).isZero();
    return answer.getRefusal();
  }

  private static SecureRecord altered(
      SecureRecord record, String signer, Consumer<SecureMessage.Builder> change) {
    SecureMessage.Builder message = SecureMessages.unverified(record.message()).toBuilder();
    change.accept(message);
    return new SecureRecord(
        record.values(), SecureMessages.signed(message.build(), Consortium.key(signer)));
  }

  private TaskState.OpenRound withStart(Consumer<Start.Builder> change) {
    TaskState.OpenRound.Builder other = open.toBuilder();
    change.accept(other.getStartBuilder());
    return other.build();
  }

  private TaskState.OpenRound withOffers(SignedMessage... offers) {
    return open.toBuilder()
        .setSecure(TaskState.SecureRound.newBuilder().addAllOffers(List.of(offers)))
        .build();
  }

  /** By holders that have lost their folders. */
  private TaskState.OpenRound offeredAnew(TaskState.OpenRound round) {
    try (Consortium forgetful =
        new Consortium(consortium.folder().resolve("attempt-" + attempts++))) {
      TaskState.OpenRound.Builder offered = round.toBuilder().clearSecure();
      Consortium.HOLDERS.forEach(
          id -> offered.getSecureBuilder().addOffers(forgetful.holder(id).offer(round).message()));
      return offered.build();
    }
  }

  private void assertSiteRefuses(TaskState.OpenRound round, String words) {
    assertThatThrownBy(() -> consortium.site("a", round, Masker.NO_BASE))
        .hasMessageContaining(words);
  }

  private void send(SecureRecord... records) {
    Stream.of(records).forEach(record -> rig.send(signed(record, 1)));
    rig.run();
  }

  private Cause causeOf(SecureRecord record) {
    return Tensors.receipt(rig, signed(record, 1).get(0)).getCause();
  }

  private Cause causeOf(Draft draft) {
    return Tensors.receipt(rig, signed(draft, 1).get(0)).getCause();
  }
}

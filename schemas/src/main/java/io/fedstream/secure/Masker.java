package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.proto.Offer;
import io.fedstream.proto.Participant;
import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.SignedMessage;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.Ticket;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.Sha256;
import java.nio.file.Path;
import java.security.PrivateKey;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * A site's side of one secure round. It trusts nothing that the job has published, and each call
 * draws new seeds. Safe for many threads.
 */
public final class Masker {
  /** As a base's digest, in a round that has none. */
  public static final String NO_BASE = "none";

  private static final SecureRandom RANDOM = new SecureRandom();

  private final SecurePolicy policy;
  private final PrivateKey key;
  private final Participant site;
  private final Start start;
  private final SecureMessages messages;
  private final List<Offer> offers = new ArrayList<>();
  private final String offersDigest;
  private final String base;

  /**
   * Checks the offers, and notes the round under {@code stateFolder}.
   *
   * @param base the digest of the model that the site starts from
   * @throws FedstreamException if the site may not take part
   */
  public Masker(
      SecurePolicy policy,
      PrivateKey key,
      TaskState.OpenRound open,
      String base,
      Path stateFolder) {
    this.policy = policy;
    this.key = key;
    this.site = policy.siteOf(key);
    this.start = PackedTensors.unpack(open.getStart());
    this.messages = SecureMessages.of(policy, open.getRound(), start);
    this.base = base;
    policy.checkGoverns(start, open.getRound());
    List<SignedMessage> signed = open.getSecure().getOffersList();
    List<SecureMessage> verified = signed.stream().map(messages::verified).toList();
    if (!verified.stream().allMatch(SecureMessage::hasOffer)
        || !verified.stream().map(SecureMessage::getClient).toList().equals(policy.holders())) {
      throw invalid(
          "round "
              + open.getRound()
              + " does not have one offer from each of the policy's holders");
    }
    verified.forEach(message -> offers.add(message.getOffer()));
    this.offersDigest = Digests.ofOffers(signed);
    AnsweredRounds.of(stateFolder, policy.task(), site.getPublicKey())
        .note(open.getRound(), messages.start(), offersDigest, base);
  }

  public String client() {
    return site.getClient();
  }

  /** {@code baseModel} gives the tensors of the model with the base's digest. */
  public SecureRecord update(
      Map<String, Tensor> model,
      Supplier<Map<String, Tensor>> baseModel,
      double weight,
      Map<String, Double> metrics) {
    boolean isUnweighted =
        isNoisy()
            || MaskedTensor.allOf(start).stream().allMatch(tensor -> tensor.declared().getSummed());
    check(weight, isUnweighted, metrics);
    ValueEncoder encoder =
        new ValueEncoder(
            start,
            policy.fixedPoint(),
            model,
            () -> base.equals(NO_BASE) ? Optional.empty() : Optional.of(baseModel.get()));
    long units = policy.fixedPoint().units(isUnweighted ? 1 : weight);
    List<byte[]> seeds = newSeeds();
    Masks masks = new Masks(seeds);
    Ticket.Builder ticket = tally(masks, units, units, isNoisy() ? Map.of() : metrics);
    MaskedValues values = new MaskedValues(encoder.words());
    try {
      encoder.encode(
          units,
          words -> {
            masks.subtractFrom(words);
            values.add(words);
          });
      return new SecureRecord(
          values.bytes(), sealed(ticket.setValues(values.sha256()), seeds), values::release);
    } catch (RuntimeException e) {
      values.release();
      throw e;
    }
  }

  public SecureRecord score(double weight, Map<String, Double> metrics) {
    check(weight, metrics.isEmpty(), metrics);
    List<byte[]> seeds = newSeeds();
    // No weight of its own, which would give away a lone scorer's among empty scores.
    Ticket.Builder ticket =
        tally(
            new Masks(seeds),
            0,
            policy.fixedPoint().units(weight),
            isNoisy() && !start.getPublishMetrics() ? Map.of() : metrics);
    Bytes nothing = Bytes.wrap(new byte[0]);
    return new SecureRecord(
        nothing, sealed(ticket.setScore(true).setValues(Sha256.of(nothing)), seeds));
  }

  private boolean isNoisy() {
    return start.getPrivacy().getNoiseMultiplier() > 0;
  }

  private void check(double weight, boolean isUnused, Map<String, Double> metrics) {
    if (!(weight > 0 && (weight <= site.getMaxWeight() || (isUnused && weight == 1)))) {
      throw invalid(
          "the weight is "
              + weight
              + ", but must be above 0, and the policy's maxWeight for this site is "
              + site.getMaxWeight());
    }
    new Tallies(policy).check(metrics);
  }

  private List<byte[]> newSeeds() {
    List<byte[]> seeds = offers.stream().map(offer -> new byte[Masks.SEED_BYTES]).toList();
    seeds.forEach(RANDOM::nextBytes);
    return seeds;
  }

  private Ticket.Builder tally(
      Masks masks, long weight, long metricWeight, Map<String, Double> metrics) {
    long[] words = new Tallies(policy).of(weight, metricWeight, metrics);
    masks.subtractFrom(words);
    Ticket.Builder ticket = Ticket.newBuilder().setOffers(offersDigest).setBase(base);
    Arrays.stream(words).forEach(ticket::addTally);
    policy.content().getMetricsList().forEach(name -> ticket.addReports(metrics.containsKey(name)));
    return ticket;
  }

  private SignedMessage sealed(Ticket.Builder ticket, List<byte[]> seeds) {
    for (int i = 0; i < offers.size(); i++) {
      String holder = policy.holders().get(i);
      ticket.addSeals(
          Seals.seal(
                  ticket.getScore() ? offers.get(i).getScoresKey() : offers.get(i).getUpdatesKey(),
                  messages.sealInfo(ticket.getScore(), client(), holder),
                  seeds.get(i))
              .orElseThrow(
                  () ->
                      invalid(
                          "holder "
                              + Text.quote(holder)
                              + " has offered a key that hides nothing")));
    }
    return messages.sign(SecureMessage.newBuilder().setTicket(ticket), client(), key);
  }
}

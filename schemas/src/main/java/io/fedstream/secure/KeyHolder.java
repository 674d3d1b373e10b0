package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Answer;
import io.fedstream.proto.Code;
import io.fedstream.proto.Offer;
import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.SignedMessage;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.Ticket;
import io.fedstream.proto.TicketRequest;
import io.fedstream.secure.proto.HeldRound;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Sha256;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.PrivateKey;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A key holder's side of a task's rounds. It trusts nothing that the job has published, and
 * whatever it returns is on its disk already. For one thread.
 */
public final class KeyHolder implements AutoCloseable {
  /** Above two tickets of the largest size for each site. */
  public static final int MAX_REQUEST_BYTES = 8 << 20;

  private static final int PAGE_WORDS = 1 << 15;
  private static final Bytes NOTHING = Bytes.wrap(new byte[0]);

  private record Opened(List<Ticket> tickets, List<byte[]> seeds) {}

  private final SecurePolicy policy;
  private final PrivateKey key;
  private final String id;
  private final HolderFolder folder;
  private @Nullable HeldRound held;

  public KeyHolder(SecurePolicy policy, PrivateKey key, Path dataFolder) {
    this.policy = policy;
    this.key = key;
    this.id = policy.holderOf(key).getClient();
    this.folder = new HolderFolder(dataFolder, policy.task());
    try {
      this.held = folder.read().orElse(null);
    } catch (FedstreamException e) {
      folder.close();
      throw e;
    }
  }

  public String id() {
    return id;
  }

  /** Why it stays silent in this round, if it does. */
  public Optional<String> objection(TaskState.OpenRound open) {
    long round = open.getRound();
    try {
      policy.checkGoverns(open.getStart(), round);
    } catch (FedstreamException e) {
      return Optional.of(e.getMessage());
    }
    if (round < offeredRound()) {
      return Optional.of(
          "round "
              + round
              + " gets no offer, since this holder has made one for round "
              + offeredRound()
              + ", and rounds only rise");
    }
    return round == offeredRound() && !offered().getStart().equals(Digests.ofStart(open.getStart()))
        ? Optional.of(
            "round "
                + round
                + " gets no offer, since this holder has made one for another Start of it")
        : Optional.empty();
  }

  /** The same for each call in one round. A later round erases the keys of this one. */
  public SecureRecord offer(TaskState.OpenRound open) {
    requireNoObjection(open);
    if (held == null || open.getRound() > offeredRound()) {
      Seals.Pair updates = Seals.newPair();
      Seals.Pair scores = Seals.newPair();
      Offer.Builder offer =
          Offer.newBuilder().setUpdatesKey(updates.publicKey()).setScoresKey(scores.publicKey());
      held =
          folder.write(
              HeldRound.newBuilder()
                  .setOffer(
                      messages(open).sign(SecureMessage.newBuilder().setOffer(offer), id, key))
                  .setUpdatesKey(updates.privateKey())
                  .setScoresKey(scores.privateKey()));
    }
    return new SecureRecord(NOTHING, held.getOffer());
  }

  /**
   * The round's one answer, which may be a refusal. A later call gives it again, whatever it asks.
   *
   * @param request a {@link TicketRequest}
   */
  public SecureRecord answer(TaskState.OpenRound open, Supplier<Bytes> request) {
    SignedMessage offer = offer(open).message();
    HeldRound round = Objects.requireNonNull(held);
    if (!round.hasAnswer()) {
      Answer.Builder answer = sumsFor(open, round, request.get());
      round =
          folder.write(
              HeldRound.newBuilder()
                  .setOffer(offer)
                  .setAnswer(
                      messages(open).sign(SecureMessage.newBuilder().setAnswer(answer), id, key)));
      held = round;
    }
    Answer answer = SecureMessages.unverified(round.getAnswer()).getAnswer();
    return new SecureRecord(
        answer.getUpdatesTallyCount() > 0 ? folder.sum() : NOTHING, round.getAnswer());
  }

  /** Erases the keys of a round that has ended without a request. */
  public void forgetThrough(long endedRound) {
    if (held != null && offeredRound() <= endedRound && !held.getUpdatesKey().isEmpty()) {
      held = folder.write(held.toBuilder().clearUpdatesKey().clearScoresKey());
    }
  }

  @Override
  public void close() {
    folder.close();
  }

  private Answer.Builder sumsFor(TaskState.OpenRound open, HeldRound round, Bytes request) {
    Answer.Builder answer =
        Answer.newBuilder().setRequest(Sha256.of(request)).setValues(Sha256.of(NOTHING));
    Opened updates;
    Opened scores;
    try {
      Limits.check("the size of the request", request.size(), MAX_REQUEST_BYTES);
      TicketRequest tickets =
          Encoding.PROTOBUF.decode(request.toArray(), TicketRequest.newBuilder()).build();
      if (round.getUpdatesKey().isEmpty()
          || !open.getSecure().getOffersList().contains(round.getOffer())) {
        throw invalid("it no longer has the keys that it offered for the round");
      }
      SecureMessages messages = messages(open);
      updates =
          opened(messages, tickets.getUpdatesList(), /* areScores= */ false, round.getUpdatesKey());
      scores =
          opened(messages, tickets.getScoresList(), /* areScores= */ true, round.getScoresKey());
    } catch (FedstreamException e) {
      return answer.setRefusal(e.getMessage());
    }
    if (!scores.tickets().isEmpty()) {
      answer.addAllScoresTally(tallyMasks(new Masks(scores.seeds()), scores.tickets()));
    }
    if (!updates.tickets().isEmpty()) {
      Masks masks = new Masks(updates.seeds());
      answer.addAllUpdatesTally(tallyMasks(masks, updates.tickets()));
      answer.setValues(storeSum(masks, MaskedTensor.wordsIn(MaskedTensor.allOf(open.getStart()))));
    }
    return answer;
  }

  private Opened opened(
      SecureMessages messages,
      List<SignedMessage> signed,
      boolean areScores,
      ByteString privateKey) {
    long least = policy.content().getMinMembers();
    if (!signed.isEmpty() && signed.size() < least) {
      throw invalid(
          "the request has "
              + signed.size()
              + " ticket(s), and the policy's minMembers is "
              + least);
    }
    Opened opened = new Opened(new ArrayList<>(), new ArrayList<>());
    Set<String> sites = new HashSet<>();
    for (SignedMessage each : signed) {
      SecureMessage message = messages.verified(each);
      Ticket ticket = message.getTicket();
      String site = "site " + Text.quote(message.getClient());
      if (!message.hasTicket() || ticket.getScore() != areScores) {
        throw invalid(
            "what "
                + site
                + " has signed is no ticket for "
                + (areScores ? "a score" : "an update"));
      }
      if (!sites.add(message.getClient())) {
        throw invalid("the request has two tickets of " + site);
      }
      opened.tickets().add(ticket);
      Ticket first = opened.tickets().get(0);
      if (!ticket.getOffers().equals(first.getOffers())
          || !ticket.getBase().equals(first.getBase())) {
        throw invalid(
            "the ticket of "
                + site
                + " names other offers or another base than that of "
                + Text.quote(SecureMessages.unverified(signed.get(0)).getClient()));
      }
      opened
          .seeds()
          .add(
              Seals.open(
                      privateKey,
                      messages.sealInfo(areScores, message.getClient(), id),
                      new byte[0],
                      ticket.getSeals(policy.holders().indexOf(id)))
                  .filter(seed -> seed.length == Masks.SEED_BYTES)
                  .orElseThrow(() -> invalid("the seal of " + site + " does not open")));
    }
    return opened;
  }

  private List<Long> tallyMasks(Masks masks, List<Ticket> tickets) {
    Tallies tallies = new Tallies(policy);
    long[] words = new long[tallies.words()];
    masks.addTo(words);
    tallies.withhold(words, tickets);
    return Arrays.stream(words).boxed().toList();
  }

  /** Returns its digest. */
  private String storeSum(Masks masks, long words) {
    MessageDigest digest = Sha256.newDigest();
    folder.writeSum(
        out -> {
          long[] page = new long[PAGE_WORDS];
          ByteBuffer bytes =
              ByteBuffer.allocate(PAGE_WORDS * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
          for (long first = 0; first < words; first += PAGE_WORDS) {
            int length = Long.BYTES * (int) Math.min(PAGE_WORDS, words - first);
            Arrays.fill(page, 0);
            masks.addTo(page);
            bytes.asLongBuffer().put(page);
            digest.update(bytes.array(), 0, length);
            out.write(bytes.array(), 0, length);
          }
        });
    return Sha256.hex(digest);
  }

  private void requireNoObjection(TaskState.OpenRound open) {
    objection(open)
        .ifPresent(
            why -> {
              throw new FedstreamException(Code.FAILED_PRECONDITION, why);
            });
  }

  private SecureMessages messages(TaskState.OpenRound open) {
    return SecureMessages.of(policy, open.getRound(), open.getStart());
  }

  private long offeredRound() {
    return held == null ? -1 : offered().getRound();
  }

  private SecureMessage offered() {
    return SecureMessages.unverified(Objects.requireNonNull(held).getOffer());
  }
}

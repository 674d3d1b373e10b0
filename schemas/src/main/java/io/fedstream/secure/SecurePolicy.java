package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Policy;
import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.Start;
import io.fedstream.wire.Ids;
import io.fedstream.wire.Keys;
import io.fedstream.wire.WrittenJson;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivateKey;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/** A {@link Policy} that has been checked, in the one form that its digest is taken over. */
public final class SecurePolicy {
  public static final int MAX_SITES = 1_000;
  public static final int MAX_METRICS = 32;
  private static final int MAX_FILE_BYTES = 1 << 20;
  private static final int MIN_MEMBERS = 3;
  private static final int MIN_HOLDERS = 2;
  private static final int MAX_HOLDERS = 8;
  private static final double DEFAULT_BOUND = 1024;

  private final Policy content;
  private final String digest;
  private final FixedPoint fixedPoint;
  private final Map<String, Participant> sites;
  private final Map<String, Participant> holders;

  private SecurePolicy(Policy content) {
    this.content = content;
    this.digest = Digests.of(content);
    this.fixedPoint = FixedPoint.of(content);
    this.sites = byClient(content.getRosterList());
    this.holders = byClient(content.getHoldersList());
  }

  /** Throws a {@link FedstreamException} that names the file and what is wrong with it. */
  public static SecurePolicy read(Path file) {
    String subject = "the policy file " + Text.quote(file.toString());
    try (InputStream in = Files.newInputStream(file)) {
      byte[] json = in.readNBytes(MAX_FILE_BYTES + 1);
      if (json.length > MAX_FILE_BYTES) {
        throw invalid("it has more than " + MAX_FILE_BYTES + " bytes");
      }
      return parse(json);
    } catch (IOException e) {
      throw invalid(subject + " is missing or cannot be read");
    } catch (FedstreamException e) {
      throw invalid(subject + ": " + e.getMessage());
    }
  }

  public static SecurePolicy parse(byte[] json) {
    return of(WrittenJson.read(WrittenJson.text(json), Policy.newBuilder()).build());
  }

  public static SecurePolicy of(Policy given) {
    Ids.check("its task", given.getTask());
    checkCount("holders", given.getHoldersCount(), MIN_HOLDERS, MAX_HOLDERS);
    checkCount("sites on its roster", given.getRosterCount(), MIN_MEMBERS, MAX_SITES);
    checkCount("metrics", given.getMetricsCount(), 0, MAX_METRICS);
    if (given.getMinMembers() < MIN_MEMBERS || given.getMinMembers() > given.getRosterCount()) {
      throw invalid(
          "minMembers must be from "
              + MIN_MEMBERS
              + " to the "
              + given.getRosterCount()
              + " sites of the roster, but is "
              + given.getMinMembers());
    }
    given.getMetricsList().forEach(name -> Ids.check("the name of a metric", name));
    checkDistinct(given.getMetricsList(), name -> name, "the metric");
    return new SecurePolicy(
        given.toBuilder()
            .setBound(given.hasBound() ? given.getBound() : DEFAULT_BOUND)
            .clearMetrics()
            .addAllMetrics(given.getMetricsList().stream().sorted(Digests.TEXT_ORDER).toList())
            .clearHolders()
            .addAllHolders(
                parties("holder", given.getHoldersList(), Participant.Builder::clearMaxWeight))
            .clearRoster()
            .addAllRoster(parties("site", given.getRosterList(), SecurePolicy::checkWeight))
            .build());
  }

  public Policy content() {
    return content;
  }

  public String digest() {
    return digest;
  }

  public String task() {
    return content.getTask();
  }

  public FixedPoint fixedPoint() {
    return fixedPoint;
  }

  /** In the order of a ticket's seals. */
  public List<String> holders() {
    return content.getHoldersList().stream().map(Participant::getClient).toList();
  }

  /** The site that has this key. */
  public Participant siteOf(PrivateKey key) {
    return ownerOf(key, content.getRosterList(), "site");
  }

  public Participant holderOf(PrivateKey key) {
    return ownerOf(key, content.getHoldersList(), "holder");
  }

  public boolean governs(Start start) {
    return start.getResolved().getPolicySha256().equals(digest);
  }

  /** Throws unless the Start is of a round under this policy. */
  public void checkGoverns(Start start, long round) {
    String named = start.getResolved().getPolicySha256();
    if (!governs(start)) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "round "
              + round
              + " of task "
              + Text.quote(task())
              + " was started "
              + (named.isEmpty() ? "without a policy" : "under another policy than this one")
              + ", so nothing is sent");
    }
  }

  /** Whose key must have signed a message. Empty if the policy gives its client no such part. */
  Optional<Participant> authorOf(SecureMessage message) {
    return Optional.ofNullable((message.hasTicket() ? sites : holders).get(message.getClient()));
  }

  private static Participant ownerOf(PrivateKey key, List<Participant> parties, String role) {
    String hex = Seals.publicKeyOf(key);
    return parties.stream()
        .filter(party -> party.getPublicKey().equals(hex))
        .findFirst()
        .orElseThrow(
            () ->
                invalid("no " + role + " of the policy has this key, whose public half is " + hex));
  }

  private static List<Participant> parties(
      String role, List<Participant> given, Consumer<Participant.Builder> settleWeight) {
    List<Participant> parties = new ArrayList<>();
    for (Participant entry : given) {
      Ids.check("the client of " + role + " " + (parties.size() + 1), entry.getClient());
      try {
        if (entry.getPublicKey().isBlank()) {
          throw invalid("it needs its publicKey");
        }
        Participant.Builder party =
            entry.toBuilder().setPublicKey(Keys.hex(Keys.publicKey(entry.getPublicKey())));
        settleWeight.accept(party);
        parties.add(party.build());
      } catch (FedstreamException e) {
        throw invalid(role + " " + Text.quote(entry.getClient()) + ": " + e.getMessage());
      }
    }
    checkDistinct(parties, Participant::getClient, "the " + role);
    // Or else one party would count as two.
    checkDistinct(parties, Participant::getPublicKey, "a " + role + "'s publicKey");
    parties.sort(Comparator.comparing(Participant::getClient, Digests.TEXT_ORDER));
    return parties;
  }

  private static void checkWeight(Participant.Builder site) {
    if (!(site.getMaxWeight() > 0 && Double.isFinite(site.getMaxWeight()))) {
      throw invalid("it needs a maxWeight, finite and above 0");
    }
  }

  private static <T> void checkDistinct(List<T> all, Function<T, String> name, String what) {
    Set<String> seen = new HashSet<>();
    for (T each : all) {
      if (!seen.add(name.apply(each))) {
        throw invalid(what + " " + Text.quote(name.apply(each)) + " is given twice");
      }
    }
  }

  private static void checkCount(String things, int count, int least, int most) {
    if (count < least || count > most) {
      throw invalid(
          "a policy has " + least + " to " + most + " " + things + ", and this has " + count);
    }
  }

  private static Map<String, Participant> byClient(List<Participant> parties) {
    return parties.stream().collect(Collectors.toMap(Participant::getClient, party -> party));
  }
}

package io.fedstream.round.simulation;

import com.google.protobuf.ByteString;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Command;
import io.fedstream.round.simulation.Coverage.Situation;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** What one partition means for one round. It keeps every byte, and never crashes. */
final class LaneModel {
  static final long EARLY_MS = 600_000;

  /** The record that accepted a client here, or closed it if {@code payload} is null. */
  record Claim(Sent last, @Nullable Payload payload, double weight, long base) {}

  private static final class Upload {
    final SortedMap<Integer, ByteString> chunks = new TreeMap<>();
    Sent last;
    long firstRound;
    boolean isSpent;
  }

  final Map<String, Claim> claims = new LinkedHashMap<>();

  final Map<String, Claim> scores = new LinkedHashMap<>();

  /** The receipts that must come. */
  final List<Verdict> verdicts = new ArrayList<>();

  /** These may be rejected at once, even if their round never admits them. */
  final List<Long> malformedOffsets = new ArrayList<>();

  long startOffset = -1;
  long cutOffset = -1;

  /** The times of the records that came before their round, by offset. */
  final Map<Long, Long> earlyTimestamps = new HashMap<>();

  /** Those that were too old at the Start. Their receipts must come, unless they were pruned. */
  final List<Verdict> expired = new ArrayList<>();

  private final RoundModel round;
  private final Coverage coverage;
  private final List<Sent> waiting = new ArrayList<>();
  private final Map<String, Cause> refusals = new HashMap<>();
  private final Map<String, Upload> uploads = new HashMap<>();

  /** Each client and base that this partition has accepted in an asynchronous run. */
  private final Set<String> spentBases = new HashSet<>();

  private long clients;

  LaneModel(RoundModel round, Coverage coverage) {
    this.round = round;
    this.coverage = coverage;
  }

  void mark(Command command, long commandTimestampMs, long offset) {
    switch (command.getKindCase()) {
      case START -> start(commandTimestampMs, offset);
      case ADD_CLIENTS -> admit(command.getAddClients().getCount(), commandTimestampMs);
      case CLOSE_CLIENT ->
          refusals.putIfAbsent(command.getCloseClient().getClient(), Cause.CLIENT_CLOSED);
      default -> cut(offset);
    }
  }

  /** One marker closes this round and opens the next. An upload goes on while it could count. */
  void rollInto(LaneModel next, long commandTimestampMs, long offset) {
    uploads.forEach(
        (id, upload) -> {
          if (upload.last.isCurrent() && upload.firstRound > next.round.oldestBase()) {
            next.uploads.put(id, upload);
          }
        });
    uploads.keySet().removeAll(next.uploads.keySet());
    next.spentBases.addAll(spentBases);
    cut(offset);
    next.start(commandTimestampMs, offset);
  }

  /** Whether a marker could admit an update that has to wait for the round's base. */
  boolean hasBaseWaiting() {
    return waiting.stream().anyMatch(sent -> !sent.base().isEmpty());
  }

  boolean takesCurrent() {
    return cutOffset < 0 && round.start.hasAsync();
  }

  private void start(long commandTimestampMs, long offset) {
    startOffset = offset;
    waiting.stream()
        .filter(
            sent ->
                sent.timestampMs() < commandTimestampMs - EARLY_MS
                    && sent.index() == 0
                    && !sent.isMalformed())
        .forEach(sent -> expired.add(sent.verdict(Cause.EXPIRED)));
    admit(round.start.hasClients() ? round.start.getClients() : Long.MAX_VALUE, commandTimestampMs);
    waiting.forEach(this::turnAway);
  }

  private void cut(long offset) {
    cutOffset = offset;
    uploads.values().forEach(upload -> abandon(upload, Cause.INCOMPLETE));
  }

  void arrive(Sent sent) {
    if (sent.isMalformed()) {
      malformedOffsets.add(sent.offset());
    }
    if (cutOffset >= 0) {
      if (sent.index() == 0) {
        verdicts.add(sent.verdict(Cause.LATE));
      }
    } else if (isAdmitted(sent)) {
      take(sent);
    } else if (startOffset >= 0 && sent.isMalformed()) {
      verdicts.add(sent.verdict(Cause.BAD_WEIGHT));
    } else {
      if (startOffset < 0) {
        earlyTimestamps.put(sent.offset(), sent.timestampMs());
      }
      waiting.add(sent);
      turnAway(sent);
    }
  }

  private boolean isAdmitted(Sent sent) {
    return Long.parseLong(sent.client()) < clients;
  }

  private void turnAway(Sent sent) {
    if (startOffset >= 0 && sent.index() == 0 && !sent.isMalformed()) {
      verdicts.add(sent.verdict(Cause.UNKNOWN_CLIENT));
    }
  }

  private void admit(long moreClients, long commandTimestampMs) {
    clients += moreClients;
    if (waiting.removeIf(sent -> sent.timestampMs() < commandTimestampMs - EARLY_MS)) {
      coverage.count(Situation.EARLY_UPDATE_EXPIRED);
    }
    for (Sent sent : waiting) {
      if (isAdmitted(sent)) {
        coverage.count(Situation.EARLY_UPDATE_ADMITTED);
        take(sent);
      }
      if (sent.isMalformed()) {
        // It was answered as it came, whatever else is wrong with it.
        verdicts.removeIf(verdict -> verdict.offset() == sent.offset());
        verdicts.add(sent.verdict(Cause.BAD_WEIGHT));
      }
    }
    waiting.removeIf(sent -> isAdmitted(sent) || sent.isMalformed());
  }

  private void take(Sent sent) {
    if (sent.isScore() && round.takesScores) {
      takeScore(sent);
      return;
    }
    Upload upload = uploads.get(sent.upload());
    // Such an upload belongs to the round in which it completes.
    Cause refusal = sent.isCurrent() && sent.chunks() > 1 ? null : refusals.get(sent.client());
    if (!round.draws(sent.client())) {
      refusal = Double.isNaN(sent.weight()) ? Cause.BAD_WEIGHT : Cause.NOT_SAMPLED;
    } else if (round.takesOnlyScores) {
      refusal = Cause.LATE;
    }
    if (upload != null && upload.isSpent) {
      return;
    }
    if (refusal != null) {
      if (uploads.remove(sent.upload()) != null || sent.index() == 0) {
        verdicts.add(sent.verdict(refusal));
      }
    } else if (sent.chunks() == 1) {
      judge(sent, sent.bytes());
    } else {
      join(upload == null ? begin(sent) : upload, sent);
    }
  }

  private void takeScore(Sent sent) {
    double weight = round.publishesMetrics() ? sent.weight() : 1;
    Cause cause;
    if (round.start.hasAsync()) {
      cause = Cause.BAD_HEADER;
    } else if (refusals.get(sent.client()) == Cause.CLIENT_CLOSED) {
      cause = Cause.CLIENT_CLOSED;
    } else if (scores.containsKey(sent.client())) {
      cause = Cause.DUPLICATE;
    } else if (!sent.isMalformed() && faultOfBase(sent) != Cause.NO_CAUSE) {
      cause = Cause.STALE;
    } else {
      cause = !sent.isMalformed() && isGoodWeight(weight) ? Cause.NO_CAUSE : Cause.BAD_WEIGHT;
    }
    verdicts.add(sent.verdict(cause));
    if (cause == Cause.NO_CAUSE) {
      scores.put(sent.client(), new Claim(sent, null, weight, 0));
    }
  }

  private Upload begin(Sent sent) {
    // More than one goes if a run's next round has a lower limit.
    List<Upload> evicted =
        uploads.values().stream()
            .sorted(
                Comparator.comparing(this::isNewestOfItsClient)
                    .thenComparingLong(u -> u.last.offset()))
            .limit(Math.max(0, uploads.size() + 1 - round.uploadsPerLane))
            .toList();
    evicted.forEach(upload -> abandon(uploads.remove(upload.last.upload()), Cause.EVICTED));
    Upload upload = new Upload();
    upload.firstRound = round.number;
    uploads.put(sent.upload(), upload);
    return upload;
  }

  private boolean isNewestOfItsClient(Upload upload) {
    return uploads.values().stream()
        .noneMatch(
            other ->
                other.last.client().equals(upload.last.client())
                    && other.last.offset() > upload.last.offset());
  }

  private void abandon(Upload upload, Cause cause) {
    if (!upload.isSpent) {
      verdicts.add(upload.last.verdict(cause));
    }
  }

  private void join(Upload upload, Sent sent) {
    upload.last = sent;
    if (!upload.chunks.computeIfAbsent(sent.index(), i -> sent.bytes()).equals(sent.bytes())) {
      upload.isSpent = true;
      reject(sent, Cause.CHUNK_CONFLICT);
    } else if (upload.chunks.size() == sent.chunks()) {
      uploads.remove(sent.upload());
      if (refusals.containsKey(sent.client())) {
        verdicts.add(sent.verdict(refusals.get(sent.client())));
        return;
      }
      judge(sent, ByteString.copyFrom(upload.chunks.values()));
      coverage.countIf(
          upload.firstRound < round.number && claims.containsKey(sent.client()),
          Situation.UPLOAD_COUNTED_AFTER_CARRY);
    }
  }

  private void judge(Sent last, ByteString bytes) {
    Payload payload = Payload.of(bytes);
    Cause fault = fault(last, payload);
    if (fault != Cause.NO_CAUSE) {
      reject(last, fault);
      return;
    }
    double declared = round.rule.isFcp() || round.isNoisy() ? 1 : last.weight();
    double weight = round.rule.takesWeightTensor() ? payload.weightTensor() : declared;
    long base = round.start.hasAsync() ? version(last) : 0;
    spentBases.add(base + "/" + last.client());
    claims.put(last.client(), new Claim(last, payload, weight, base));
    refusals.put(last.client(), Cause.DUPLICATE);
    verdicts.add(last.verdict(Cause.NO_CAUSE));
  }

  private Cause fault(Sent last, @Nullable Payload payload) {
    Cause ofBase = Double.isNaN(last.weight()) ? Cause.NO_CAUSE : faultOfBase(last);
    if (ofBase != Cause.NO_CAUSE) {
      return ofBase;
    }
    if (!isGoodWeight(last.weight())) {
      return Cause.BAD_WEIGHT;
    }
    if (last.isScore()) {
      return Cause.UNREADABLE;
    } // To the first format it is an empty update.
    // Bytes that are not in the catalogue were tampered with, and then there is a digest.
    if (payload == null || (last.sha256() != null && !last.sha256().equals(payload.sha256()))) {
      return Cause.DIGEST_MISMATCH;
    }
    if (payload.compression() != null
        && !(payload.compression().equals(round.start.getCompression())
            && round.start.getTensors(0).getCompressed())) {
      return Cause.MISSING_TENSOR;
    }
    if (payload.fault() == Cause.WRONG_SHAPE && round.rule == SimulatedRule.GROUP_BY) {
      return Cause.NO_CAUSE; // A column may have any length, and the extra row holds 0.
    }
    if (payload.fault() == Cause.UNREADABLE || payload.fault() == Cause.WRONG_SHAPE) {
      return payload.fault();
    }
    if (payload.weightTensor() == null) {
      if (round.rule == SimulatedRule.Q_FED_AVG && Double.isNaN(last.loss())) {
        return Cause.BAD_WEIGHT;
      }
      return round.rule.takesWeightTensor() ? Cause.MISSING_TENSOR : payload.fault();
    }
    if (!round.rule.isFcp()) {
      return Cause.UNEXPECTED_TENSOR;
    }
    boolean isBad = round.rule.takesWeightTensor() && !isGoodWeight(payload.weightTensor());
    return isBad ? Cause.BAD_WEIGHT : payload.fault();
  }

  private Cause faultOfBase(Sent last) {
    if (!round.start.hasAsync()) {
      String named = round.checksBase ? round.previous.newestResult() : round.start.getBase();
      boolean differs =
          named.length() == 64 && !last.base().isEmpty() && !last.base().equals(named);
      coverage.countIf(round.checksBase && named.equals(last.base()), Situation.DEFAULT_BASE_NAMED);
      coverage.countIf(round.checksBase && differs, Situation.DEFAULT_BASE_STALE);
      return differs ? Cause.STALE : Cause.NO_CAUSE;
    }
    long base = version(last);
    if (base >= round.number) {
      return Cause.BAD_HEADER;
    }
    if (base < round.oldestBase()) {
      return Cause.STALE;
    }
    boolean isSpent = spentBases.contains(base + "/" + last.client());
    coverage.countIf(isSpent, Situation.BASE_SPENT_IN_LANE);
    return isSpent ? Cause.DUPLICATE : Cause.NO_CAUSE;
  }

  /** A header that is no version counts as one from the future. */
  private long version(Sent sent) {
    if (sent.base().isEmpty() && !sent.isCurrent()) {
      return round.number - 1;
    }
    return sent.base().matches("-1|[0-9]{1,9}") ? Long.parseLong(sent.base()) : Long.MAX_VALUE;
  }

  private boolean isGoodWeight(double weight) {
    return weight <= 1e15 && (round.rule.isFcp() ? weight > 0 : weight >= 0);
  }

  private void reject(Sent sent, Cause cause) {
    verdicts.add(sent.verdict(cause));
    if (round.rule.isFcp()) {
      claims.put(sent.client(), new Claim(sent, null, 0, 0));
      refusals.put(sent.client(), Cause.CLIENT_CLOSED);
    }
  }
}

package io.fedstream.round.simulation;

import static io.fedstream.round.simulation.Promise.COMMANDS_ONLY;
import static io.fedstream.round.simulation.Promise.JUDGED;
import static io.fedstream.round.simulation.Promise.ONCE;
import static io.fedstream.round.simulation.Promise.SAME_BYTES;
import static io.fedstream.round.simulation.Promise.WHOLE;

import io.fedstream.audit.Replay;
import io.fedstream.audit.TrustedMarkers;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.PrivacySpent;
import io.fedstream.round.harness.MemoryBroker;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.simulation.Coverage.Situation;
import io.fedstream.round.simulation.LaneModel.Claim;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/**
 * Checks results, manifests and final events: the first copy by the model, the rest by the first.
 */
final class Endings {
  private final Model model;
  private final Coverage coverage;
  private final Map<String, byte[]> firstCopies = new HashMap<>();
  private final Map<RoundModel, Manifest> manifests = new LinkedHashMap<>();
  private final Set<RoundModel> ended = new HashSet<>();

  Endings(Model model, Coverage coverage) {
    this.model = model;
    this.coverage = coverage;
  }

  boolean hasEnded(RoundModel round) {
    return ended.contains(round);
  }

  void readResult(LogRecord record) {
    String type = record.text(Headers.TYPE);
    if (Headers.TYPE_BASE.equals(type)) {
      model.shelf.read(record);
    } else if (!isFirstCopy(record)) {
      coverage.count(Situation.RESULT_PUBLISHED_AGAIN);
    } else if (Headers.TYPE_STATE.equals(type)) {
      closedRound(record).state = model.shelf.read(record);
    } else {
      closedRound(record).result = model.shelf.read(record);
    }
  }

  void readManifest(LogRecord record) {
    if (!isFirstCopy(record)) {
      return;
    }
    RoundModel round = closedRound(record);
    Manifest manifest = Encoding.PROTOBUF.decode(record.value(), Manifest.newBuilder()).build();
    manifests.put(round, manifest);
    checkBounds(round, manifest);
    checkPrivacy(round, manifest);
    SAME_BYTES.require(
        round.previous == null || manifests.containsKey(round.previous), round, "ended too soon");
    ResultCheck result = new ResultCheck(round, model.shelf, coverage);
    boolean isCompleted = manifest.getCode() == Code.OK;
    (round.closing.hasAbort() ? COMMANDS_ONLY : JUDGED)
        .require(
            isCompleted == (round.hasQuorum() && (round.takesOnlyScores || result.hasUsableBase())),
            round,
            "ended with",
            manifest.getCode(),
            manifest.getMessage());
    WHOLE.require(
        (isCompleted && !round.takesOnlyScores)
            ? round.result != null
            : (round.result == null && round.state == null),
        round,
        "and its result disagree");
    if (round.result != null) {
      checkMembers(round, manifest);
      result.check(manifest);
      round.counted = round.members();
    }
    StudyModel.checkScores(round, manifest, coverage);
    if (round.study != null) {
      round.study.check(manifest, coverage);
    }
    round.hasManifest = true;
    model.catchUp();
    coverage.countIf(!isCompleted && round.hasQuorum(), Situation.BASE_UNUSABLE);
    coverage.countIf(!round.repeats().isEmpty(), Situation.BASE_SPENT_IN_OTHER_LANE);
    coverage.count(isCompleted ? Situation.COMPLETED_ROUND : Situation.ABORTED_ROUND);
  }

  void readFinalEvent(Event event, LogRecord record) {
    if (isFirstCopy(record)) {
      RoundModel round = closedRound(record);
      Manifest manifest = manifests.get(round);
      SAME_BYTES.require(ended.add(round), round, "both completed and aborted");
      SAME_BYTES.require(
          manifest != null
              && manifest.getCode() == event.getCode()
              && manifest.getResult().equals(event.getResult()),
          round,
          "has a final event that no manifest bears out");
    }
  }

  /** Judges each ended round again as {@code verify} does, with the secret and without. */
  void audit(MemoryBroker broker) {
    RecordParser parser = new RecordParser(Settings.markers(), 0);
    manifests.forEach(
        (round, manifest) -> {
          Replay.Evidence evidence = Rig.evidence(broker, manifest.getTask());
          checkAudit(round, Replay.of(manifest, evidence, parser::parse));
          checkAudit(
              round,
              Replay.of(manifest, evidence, new TrustedMarkers(manifest, evidence.updates())));
          coverage.count(Situation.AUDITED_ROUND);
          coverage.countIf(
              manifest.getLanesList().stream().anyMatch(lane -> lane.getCarriedCount() > 0),
              Situation.AUDITED_CARRIED_UPLOAD);
        });
  }

  /** The manifest holds the result's digest. */
  private void checkAudit(RoundModel round, Replay.Outcome outcome) {
    Manifest published = manifests.get(round);
    SAME_BYTES.require(
        outcome.manifest().equals(published),
        "an audit gives",
        outcome.manifest(),
        "for",
        published);
  }

  private boolean isFirstCopy(LogRecord record) {
    String id = record.text(Headers.ID);
    byte[] first = firstCopies.putIfAbsent(id, record.value());
    SAME_BYTES.require(first == null || Arrays.equals(first, record.value()), id, "has changed");
    return first == null;
  }

  private RoundModel closedRound(LogRecord record) {
    RoundModel round =
        model.round(record.text(Headers.TASK), Long.parseLong(record.text(Headers.ROUND)));
    COMMANDS_ONLY.require(round.isCut(), round, "ended before a command closed it in every lane");
    return round;
  }

  private static void checkBounds(RoundModel round, Manifest manifest) {
    COMMANDS_ONLY.require(
        manifest.getStart().toBuilder().clearResolved().build().equals(round.start),
        round,
        "has another Start");
    JUDGED.require(manifest.getLanesCount() == round.lanes.size(), round, "lacks a lane");
    for (LaneRange range : manifest.getLanesList()) {
      LaneModel lane = round.lanes.get(range.getPartition());
      COMMANDS_ONLY.require(
          range.getStartOffset() == lane.startOffset && range.getCutOffset() == lane.cutOffset,
          round,
          "was opened or cut by another record:",
          range);
    }
  }

  private static void checkPrivacy(RoundModel round, Manifest manifest) {
    PrivacySpent spent = manifest.getPrivacy();
    boolean spends = round.isNoisy() && round.closing.hasComplete() && !round.takesOnlyScores;
    COMMANDS_ONLY.require(
        spends ? round.spending.isReportedBy(spent) : !manifest.hasPrivacy(),
        round,
        "reports",
        spent,
        "for",
        round.spending);
  }

  private void checkMembers(RoundModel round, Manifest manifest) {
    Map<String, Claim> expected = round.members();
    Set<String> listed = new HashSet<>();
    for (Member member : manifest.getMembersList()) {
      ONCE.require(listed.add(member.getClient()), round, "lists twice", member);
      Claim claim = expected.get(member.getClient());
      ONCE.require(
          claim != null || !round.winners().containsKey(member.getClient()),
          round,
          "counts a base again for",
          member);
      WHOLE.require(claim != null, round, "has no valid update of", member);
      ONCE.require(
          member.getPosition().getPartition() == claim.last().partition()
              && member.getPosition().getOffset() == claim.last().offset(),
          round,
          "must count",
          claim.last(),
          "and not",
          member);
      WHOLE.require(member.getWeight() == claim.weight(), round, "has the wrong weight of", member);
      WHOLE.require(
          member.getCompressed() == (claim.payload().compression() != null),
          round,
          "has the wrong form of",
          member);
      WHOLE.require(member.getBase() == claim.base(), round, "has the wrong base of", member);
      coverage.countIf(member.hasBase() && claim.base() < round.number - 1, Situation.DISCOUNTED);
    }
    JUDGED.require(listed.equals(expected.keySet()), round, "has", listed, "of", expected.keySet());
    long counted = manifest.getStatus().getNumInputsAggregatedAndIncluded();
    ONCE.require(counted == listed.size(), round, "counts", counted, "for", listed);
  }
}

package io.fedstream.audit;

import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.wire.PackedTensors;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Where a published manifest departs from the one that the log gives. */
public final class Differences {
  private Differences() {}

  /**
   * One sentence each. The wording of rejections may change between releases, so it is left out.
   */
  public static List<String> between(Manifest published, Manifest replayed) {
    List<String> found = new ArrayList<>();
    if (!PackedTensors.unpack(published.getStart())
        .equals(PackedTensors.unpack(replayed.getStart()))) {
      found.add("the manifest's Start is not the one in the log");
    }
    if (!published.getSoftwareVersion().equals(replayed.getSoftwareVersion())) {
      found.add("the manifest's software version is not the one in the log");
    }
    if (published.getCodeValue() != replayed.getCodeValue()) {
      found.add(
          "the manifest says that the round "
              + ending(published)
              + ", but by the log it "
              + ending(replayed));
    }
    compareMembers(published, replayed, found);
    if (found.isEmpty()
        && Double.compare(published.getTotalWeight(), replayed.getTotalWeight()) != 0) {
      found.add("the manifest's total weight is not the one that the log gives");
    }
    if (found.isEmpty() && !published.getStatus().equals(replayed.getStatus())) {
      found.add("the manifest's counters are not those that the log gives");
    }
    if (found.isEmpty() && !published.getLanesList().equals(replayed.getLanesList())) {
      found.add("the manifest's ranges of offsets are not those that the log gives");
    }
    if (found.isEmpty() && !published.getHoldersList().equals(replayed.getHoldersList())) {
      found.add("the manifest's holders are not those that the log gives");
    }
    if (found.isEmpty() && !published.getMetrics().equals(replayed.getMetrics())) {
      found.add("the manifest's metrics are not those that the log gives");
    }
    if (found.isEmpty() && !scores(published).equals(scores(replayed))) {
      found.add("the manifest's scores or best round are not those that the log gives");
    }
    if (found.isEmpty() && !lineage(published).equals(lineage(replayed))) {
      found.add(
          "the manifest's base, selection, privacy spent or dropped updates are not those that the"
              + " log gives");
    }
    if (found.isEmpty() && !published.getState().equals(replayed.getState())) {
      found.add("the manifest's optimiser state is not the one that the log gives");
    }
    if (published.hasResult()
        && replayed.hasResult()
        && !published.getResult().equals(replayed.getResult())) {
      found.add(
          "the manifest's result has sha256 "
              + Text.printable(published.getResult().getSha256())
              + ", but the log gives "
              + replayed.getResult().getSha256());
    }
    return found;
  }

  private static List<Object> scores(Manifest manifest) {
    return List.of(manifest.getScores(), manifest.getScorersList(), manifest.getStudy());
  }

  private static List<Object> lineage(Manifest manifest) {
    return List.of(
        manifest.getBaseSha256(),
        manifest.getPreviousStateSha256(),
        manifest.getSelectedList(),
        manifest.getKeptTensorsList(),
        manifest.getPrivacy(),
        manifest.getDroppedList());
  }

  private static void compareMembers(Manifest published, Manifest replayed, List<String> found) {
    Map<String, Member> unmatched = new LinkedHashMap<>();
    replayed.getMembersList().forEach(member -> unmatched.put(member.getClient(), member));
    // A rule that needs no base can be judged again after Kafka has lost it, but for the norms.
    boolean lacksNorms =
        replayed.getStart().getResolved().getMeasuresChanges()
            && replayed.getMembersList().stream().noneMatch(Member::hasNorm);
    for (Member listed : published.getMembersList()) {
      Member actual = unmatched.remove(listed.getClient());
      if (actual == null) {
        found.add(
            "the manifest counts "
                + describe(listed)
                + ", but the log does not"
                + causeOfRejection(listed, replayed));
      } else if (bare(actual).equals(bare(listed))) {
        if (!actual.equals(lacksNorms ? listed.toBuilder().clearNorm().build() : listed)) {
          found.add(
              "the manifest's norm or metrics of "
                  + describe(listed)
                  + " are not those that the log gives");
        }
      } else {
        found.add(
            "the manifest counts " + describe(listed) + ", but the log gives " + describe(actual));
      }
    }
    unmatched.values().forEach(member -> found.add("the manifest leaves out " + describe(member)));
  }

  private static Member bare(Member member) {
    return member.toBuilder().clearNorm().clearMetrics().build();
  }

  private static String causeOfRejection(Member listed, Manifest replayed) {
    return replayed.getRejectedList().stream()
        .filter(receipt -> receipt.getClient().equals(listed.getClient()))
        .findFirst()
        .map(receipt -> ": " + receipt.getCause())
        .orElse("");
  }

  private static String describe(Member member) {
    return String.format(
        "client %s (partition %s, offset %s, weight %s)",
        Text.quote(member.getClient()),
        member.getPosition().getPartition(),
        member.getPosition().getOffset(),
        member.getWeight());
  }

  private static String ending(Manifest manifest) {
    return manifest.getCode() == Code.OK ? "completed" : "aborted with " + manifest.getCode();
  }
}

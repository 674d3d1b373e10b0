package io.fedstream.round.lane;

import io.fedstream.proto.CarriedUpload;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.Upload;
import io.fedstream.round.spec.Allowance;
import io.fedstream.round.update.Rejection;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongSupplier;
import java.util.function.Predicate;

/** Counts a lane's unfinished uploads and their chunks, and gives up the stalest at a limit. */
record UploadCaps(Uploads uploads, LaneNotes notes) {
  /** Finding the stalest reads them all, so this share of the limit is freed at once. */
  private static final int EVICTED_SHARE = 16;

  /** Counts one more upload, which is not stored yet. */
  void admit(LaneState.Builder lane, Limits limits) {
    countUpload(lane);
    LongSupplier held = lane.getOpenBuilder()::getUnfinishedUploads;
    evict(lane, "unfinished uploads", held, limits.getUploadsPerLane());
  }

  void countUpload(LaneState.Builder lane) {
    lane.getOpenBuilder().setUnfinishedUploads(lane.getOpenOrBuilder().getUnfinishedUploads() + 1);
  }

  void countChunks(LaneState.Builder lane, int change) {
    lane.getOpenBuilder().setHeldChunks(lane.getOpenOrBuilder().getHeldChunks() + change);
  }

  void capChunks(LaneState.Builder lane, Limits limits) {
    LongSupplier held = lane.getOpenBuilder()::getHeldChunks;
    evict(lane, "chunks of unfinished uploads", held, limits.getChunksPerLane());
  }

  void capBytes(LaneState.Builder lane, Allowance allowance) {
    LaneState.OpenRound.Builder open = lane.getOpenBuilder();
    LongSupplier held =
        () -> Allowance.ofUploads(open.getUnfinishedUploads(), open.getHeldChunks());
    evict(lane, "bytes of the state budget in unfinished uploads", held, allowance.forUploads());
  }

  void remove(LaneState.Builder lane, Upload upload) {
    uploads.remove(lane.getPartition(), upload);
    lane.getOpenBuilder().setUnfinishedUploads(lane.getOpenOrBuilder().getUnfinishedUploads() - 1);
    countChunks(lane, -upload.getReceived());
  }

  /** At the cut. Returns the uploads that go on into the next round. */
  List<CarriedUpload> abandonUnless(LaneState.Builder lane, Predicate<Upload> goesOn) {
    List<CarriedUpload> carried = new ArrayList<>();
    for (Upload upload : stalestFirst()) {
      if (goesOn.test(upload)) {
        carried.add(
            CarriedUpload.newBuilder()
                .setFirstOffset(upload.getFirstOffset())
                .setFirstRound(upload.getFirstRound())
                .build());
      } else {
        abandon(lane, upload, Cause.INCOMPLETE, Code.ABORTED, "the round closed");
      }
    }
    return carried;
  }

  private void evict(LaneState.Builder lane, String what, LongSupplier held, long limit) {
    if (held.getAsLong() <= limit) {
      return;
    }
    String why =
        "it was among the stalest in a partition with "
            + (held.getAsLong() + " " + what + ", and the limit is " + limit);
    Iterator<Upload> stalest = supersededFirst(stalestFirst()).iterator();
    while (held.getAsLong() > limit - limit / EVICTED_SHARE) {
      abandon(lane, stalest.next(), Cause.EVICTED, Code.RESOURCE_EXHAUSTED, why);
    }
  }

  /** A client that keeps beginning anew must not push out the others' uploads. */
  private static List<Upload> supersededFirst(List<Upload> stalestFirst) {
    Map<String, Upload> newest = new HashMap<>();
    stalestFirst.forEach(upload -> newest.put(upload.getClient(), upload));
    return stalestFirst.stream()
        .sorted(
            Comparator.comparing(upload -> Objects.equals(upload, newest.get(upload.getClient()))))
        .toList();
  }

  private List<Upload> stalestFirst() {
    return uploads.all().sorted(Comparator.comparingLong(Upload::getLastOffset)).toList();
  }

  private void abandon(LaneState.Builder lane, Upload upload, Cause cause, Code code, String why) {
    remove(lane, upload);
    if (upload.getRejected()) {
      return;
    }
    Receipt.Builder receipt =
        Receipt.newBuilder()
            .setTask(lane.getTask())
            .setRound(lane.getRound())
            .setClient(upload.getClient())
            .setUpload(upload.getId())
            .setPosition(
                Position.newBuilder()
                    .setPartition(lane.getPartition())
                    .setOffset(upload.getLastOffset()));
    String message =
        "the upload had " + upload.getReceived() + " of " + upload.getChunks() + " chunks when ";
    notes.send(
        LaneNotes.about(lane)
            .setJudgement(new Rejection(cause, code, message + why).judgement(receipt)));
  }
}

package io.fedstream.round.publish;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Reduced;
import io.fedstream.aggregate.Slice;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Assembly;
import io.fedstream.round.proto.AssemblyOrBuilder;
import io.fedstream.round.proto.MemberDetails;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.Map;
import java.util.OptionalLong;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The pieces of a task's closed rounds, until each round has ended. */
final class Assemblies {
  private final StateStore.Table<Assembly> assemblies;
  private final StateStore.Table<Manifest> manifestParts;
  private final StateStore.Table<MemberDetails> detailParts;
  private final StateStore.Table<ResultSlice> slices;

  Assemblies(StateStore state) {
    this.assemblies = state.table("assemblies", Codec.of(Assembly.getDefaultInstance()));
    this.manifestParts = state.table("manifest-parts", Codec.of(Manifest.getDefaultInstance()));
    this.detailParts = state.table("remark-parts", Codec.of(MemberDetails.getDefaultInstance()));
    this.slices = state.table("slices", Codec.of(ResultSlice.getDefaultInstance()));
  }

  /** Returns whether the note's round is now whole. */
  boolean add(Note note) {
    long round = note.getRound();
    Assembly.Builder assembly =
        assemblies.orElse(Long.toString(round), Assembly.getDefaultInstance()).toBuilder();
    switch (note.getKindCase()) {
      case MANIFEST_PART -> {
        manifestParts.put(key(round, assembly.getManifestParts()), note.getManifestPart());
        assembly.setManifestParts(assembly.getManifestParts() + 1);
      }
      case MEMBER_DETAILS -> {
        detailParts.put(key(round, assembly.getDetailParts()), note.getMemberDetails());
        assembly.setDetailParts(assembly.getDetailParts() + 1);
      }
      case RESULT_SLICE -> {
        slices.put(key(round, note.getResultSlice().getSlice()), note.getResultSlice());
        assembly.setSlices(assembly.getSlices() + 1);
      }
      case ROUND_VERDICT -> assembly.setVerdict(note.getRoundVerdict());
      default -> throw new IllegalStateException("the publisher got " + note.getKindCase());
    }
    assemblies.put(Long.toString(round), assembly.build());
    return isWhole(assembly);
  }

  /** The lowest round that is whole, and whose predecessor has ended. */
  OptionalLong next(TaskState task) {
    LongStream.Builder ready = LongStream.builder();
    for (var entry : assemblies.entries()) {
      RoundVerdict verdict = entry.getValue().getVerdict();
      boolean isParked =
          verdict.hasPreviousRound()
              && (!task.hasLastEnded()
                  || task.getLastEnded().getRound() < verdict.getPreviousRound());
      if (isWhole(entry.getValue()) && !isParked) {
        ready.add(Long.parseLong(entry.getKey()));
      }
    }
    return ready.build().min();
  }

  void reportHolds(String task, Holds holds) {
    for (var entry : assemblies.entries()) {
      String reason = Holds.round(task, Long.parseLong(entry.getKey())) + " is being finished";
      entry
          .getValue()
          .getVerdict()
          .getNeededList()
          .forEach(
              first -> holds.need(Topic.UPDATES, first.getPartition(), first.getOffset(), reason));
    }
  }

  RoundVerdict verdict(long round) {
    return of(round).getVerdict();
  }

  Manifest.Builder manifest(long round) {
    Manifest.Builder manifest = Manifest.newBuilder();
    for (int i = 0; i < of(round).getManifestParts(); i++) {
      manifest.mergeFrom(manifestParts.require(key(round, i)));
    }
    return manifest;
  }

  /** By client. */
  Map<String, UpdateDetails> details(Manifest.Builder manifest) {
    Map<String, UpdateDetails> byClient = new HashMap<>();
    for (int i = 0; i < of(manifest.getRound()).getDetailParts(); i++) {
      for (UpdateDetails details :
          detailParts.require(key(manifest.getRound(), i)).getDetailsList()) {
        byClient.put(manifest.getMembers(byClient.size()).getClient(), details);
      }
    }
    return byClient;
  }

  /**
   * A view of the merged slices, which can be read only under this task's key.
   *
   * @throws FedstreamException if a lane could not be folded again
   */
  Reduced merged(long round, Plan plan) {
    int[] lengths = plan.slices().stream().mapToInt(Slice::valueBytes).toArray();
    SortedSet<Integer> overflowed = new TreeSet<>();
    for (int i = 0; i < lengths.length; i++) {
      ResultSlice slice = slices.require(key(round, i));
      if (!slice.getDataLoss().isEmpty()) {
        throw new FedstreamException(Code.DATA_LOSS, slice.getDataLoss());
      }
      overflowed.addAll(slice.getOverflowedOutputsList());
    }
    return new Reduced(
        plan.tensors(
            Bytes.paged(lengths, i -> slices.require(key(round, i)).getValues().toByteArray())),
        overflowed);
  }

  void remove(long round) {
    Assembly assembly = of(round);
    IntStream.range(0, assembly.getManifestParts())
        .forEach(i -> manifestParts.remove(key(round, i)));
    IntStream.range(0, assembly.getDetailParts()).forEach(i -> detailParts.remove(key(round, i)));
    IntStream.range(0, assembly.getSlices()).forEach(i -> slices.remove(key(round, i)));
    assemblies.remove(Long.toString(round));
  }

  private Assembly of(long round) {
    return assemblies.require(Long.toString(round));
  }

  private static boolean isWhole(AssemblyOrBuilder assembly) {
    return assembly.hasVerdict() && assembly.getSlices() == assembly.getVerdict().getSlices();
  }

  private static String key(long round, int index) {
    return round + "/" + index;
  }
}

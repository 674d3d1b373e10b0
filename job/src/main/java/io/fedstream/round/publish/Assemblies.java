package io.fedstream.round.publish;

import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TicketRequest;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Assembly;
import io.fedstream.round.proto.AssemblyOrBuilder;
import io.fedstream.round.proto.MemberDetails;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.proto.Turn;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.Division;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The pieces of a task's closed rounds, until each round has ended. */
final class Assemblies {
  private final StateStore.Table<Assembly> assemblies;
  private final StateStore.Table<Manifest> manifestParts;
  private final StateStore.Table<MemberDetails> detailParts;
  private final StateStore.Table<ResultSlice> slices;
  private final StateStore.Table<Work> workParts;
  private final StateStore.Table<TicketRequest> ticketParts;

  Assemblies(StateStore state) {
    this.assemblies = state.table("assemblies", Assembly.getDefaultInstance());
    this.manifestParts = state.table("manifest-parts", Manifest.getDefaultInstance());
    this.detailParts = state.table("remark-parts", MemberDetails.getDefaultInstance());
    this.ticketParts = state.table("ticket-parts", TicketRequest.getDefaultInstance());
    this.slices = state.table("slices", ResultSlice.getDefaultInstance());
    this.workParts = state.table("work-parts", Work.getDefaultInstance());
  }

  /** Returns whether the note's round now waits for nothing but its turn. */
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
      case RESULT_SLICE, PIECE -> {
        ResultSlice slice = note.hasPiece() ? note.getPiece() : note.getResultSlice();
        slices.put(key(round, slice.getSlice()), slice);
        assembly.setEndSlice(Math.max(assembly.getEndSlice(), slice.getSlice() + 1));
      }
      case WORK -> {
        workParts.put(key(round, assembly.getWorkParts()), note.getWork());
        assembly.setWorkParts(assembly.getWorkParts() + 1);
      }
      case TICKETS -> {
        ticketParts.put(key(round, assembly.getTicketParts()), note.getTickets());
        assembly.setTicketParts(assembly.getTicketParts() + 1);
      }
      case REQUEST -> assembly.setRequest(note.getRequest());
      case ROUND_VERDICT -> assembly.setVerdict(note.getRoundVerdict());
      default -> throw new IllegalStateException("the publisher got " + note.getKindCase());
    }
    if (note.hasResultSlice() || note.getWork().getIsLast()) {
      assembly.setEndedSenders(assembly.getEndedSenders() + 1);
    }
    assemblies.put(Long.toString(round), assembly.build());
    return isReady(assembly);
  }

  /** The lowest round that is ready, and whose predecessor has ended. */
  OptionalLong next(TaskState task) {
    LongStream.Builder ready = LongStream.builder();
    for (var entry : assemblies.entries()) {
      RoundVerdict verdict = entry.getValue().getVerdict();
      boolean isParked =
          verdict.hasPreviousRound()
              && (!task.hasLastEnded()
                  || task.getLastEnded().getRound() < verdict.getPreviousRound());
      if (isReady(entry.getValue()) && !isParked) {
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

  boolean isWhole(long round) {
    return of(round).getEndedSenders() == verdict(round).getSenders();
  }

  RoundVerdict verdict(long round) {
    return of(round).getVerdict();
  }

  /** Prepare's, if it waits to hear what the round takes over. It is returned once. */
  Optional<Turn> takeRequest(long round) {
    Assembly assembly = of(round);
    assemblies.put(Long.toString(round), assembly.toBuilder().clearRequest().build());
    return assembly.hasRequest() ? Optional.of(assembly.getRequest()) : Optional.empty();
  }

  /** What a secure round puts to its holders. It is returned once. */
  Optional<TicketRequest> takeTickets(long round) {
    Assembly assembly = assemblies.get(Long.toString(round));
    if (assembly == null || assembly.getTicketParts() == 0) {
      return Optional.empty();
    }
    TicketRequest.Builder whole = TicketRequest.newBuilder();
    for (int i = 0; i < assembly.getTicketParts(); i++) {
      whole.mergeFrom(ticketParts.require(key(round, i)));
      ticketParts.remove(key(round, i));
    }
    assemblies.put(Long.toString(round), assembly.toBuilder().clearTicketParts().build());
    return Optional.of(whole.build());
  }

  Manifest.Builder manifest(long round) {
    Manifest.Builder manifest = Manifest.newBuilder();
    for (int i = 0; i < of(round).getManifestParts(); i++) {
      manifest.mergeFrom(manifestParts.require(key(round, i)));
    }
    return manifest;
  }

  /** In the order of the members, if the round gathers. */
  List<UpdateDetails> details(long round) {
    return IntStream.range(0, of(round).getDetailParts())
        .mapToObj(i -> detailParts.require(key(round, i)))
        .flatMap(part -> part.getDetailsList().stream())
        .toList();
  }

  /** All that the shards have reported. */
  Work work(long round) {
    Work.Builder whole = Work.newBuilder();
    IntStream.range(0, of(round).getWorkParts())
        .forEach(i -> whole.mergeFrom(workParts.require(key(round, i))));
    return whole.build();
  }

  ResultSlice slice(long round, int index) {
    return slices.require(key(round, index));
  }

  /** Hands over the slices that Merge gave, and waits for these shards in their place. */
  void divide(long round, Division division, Consumer<ResultSlice> receiver) {
    Assembly.Builder assembly = of(round).toBuilder();
    for (int i = 0; i < assembly.getEndedSenders(); i++) {
      receiver.accept(slice(round, i));
      slices.remove(key(round, i));
    }
    assembly
        .clearEndedSenders()
        .clearEndSlice()
        .getVerdictBuilder()
        .setShards(division.shards())
        .setSenders(division.total());
    assemblies.put(Long.toString(round), assembly.build());
  }

  void remove(long round) {
    Assembly assembly = of(round);
    IntStream.range(0, assembly.getManifestParts())
        .forEach(i -> manifestParts.remove(key(round, i)));
    IntStream.range(0, assembly.getDetailParts()).forEach(i -> detailParts.remove(key(round, i)));
    IntStream.range(0, assembly.getWorkParts()).forEach(i -> workParts.remove(key(round, i)));
    // Format 1 only counted its slices.
    IntStream.range(0, Math.max(assembly.getEndSlice(), assembly.getEndedSenders()))
        .forEach(i -> slices.remove(key(round, i)));
    assemblies.remove(Long.toString(round));
  }

  private Assembly of(long round) {
    return assemblies.require(Long.toString(round));
  }

  private static boolean isReady(AssemblyOrBuilder assembly) {
    return assembly.hasVerdict()
        && (assembly.hasRequest()
            || assembly.getEndedSenders() == assembly.getVerdict().getSenders());
  }

  private static String key(long round, int index) {
    return round + "/" + index;
  }
}

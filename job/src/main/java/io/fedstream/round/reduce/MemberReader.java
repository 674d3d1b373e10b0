package io.fedstream.round.reduce;

import com.google.common.primitives.Ints;
import io.fedstream.proto.Member;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.proto.Origin;
import io.fedstream.round.shard.Shard;
import io.fedstream.round.update.UpdateDecoder;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Chunk;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Reads the members of a round from the log again: only the chunks that hold what is asked for. */
final class MemberReader {
  /** About what it takes to remember where one tensor of one member lies. */
  private static final long BYTES_PER_PLACE = 2048;

  /** A member while it is being read. */
  record Contents(UpdateDecoder.Accepted layout, Bytes update, Runnable afterwards)
      implements AutoCloseable {
    Bytes of(int output) {
      return layout.content(output, update);
    }

    @Override
    public void close() {
      layout.release();
      afterwards.run();
    }
  }

  /**
   * Of a member with several chunks. The next window mostly begins in the chunk that was read last.
   */
  private static final class Known {
    int[] lengths = {};
    UpdateDecoder.@Nullable Accepted layout;
    int keptIndex = -1;
    byte[] kept = {};
    int newestIndex;
    byte @Nullable [] newest;

    /** Into the same array each time, or else the collector would have to move every chunk. */
    void keepNewest() {
      if (newest != null) {
        kept = kept.length == newest.length ? kept : new byte[newest.length];
        System.arraycopy(newest, 0, kept, 0, kept.length);
        keptIndex = newestIndex;
        newest = null;
      }
    }
  }

  private final Shard shard;
  private final UpdateLog log;
  private final UpdateDecoder decoder;
  private final Map<Integer, Known> known = new HashMap<>();
  private final long rememberedMembers;
  private final boolean keepsChunks;

  /** A reader {@code inWindows} comes back to each member for its next values. */
  MemberReader(Shard shard, boolean inWindows) {
    this.shard = shard;
    this.log = shard.sources().updates();
    this.decoder = new UpdateDecoder(shard.spec());
    long room = shard.sources().windowBytes();
    this.rememberedMembers =
        !inWindows ? 0 : room / BYTES_PER_PLACE / Math.max(1, shard.spec().plan().inputs().size());
    this.keepsChunks =
        inWindows && (long) shard.manifest().getMembersCount() * Chunk.BYTES <= room / 2;
  }

  /** The indexes of the members that add something, in the order of the log. */
  static List<Integer> adding(Shard shard) {
    List<Member> members = shard.manifest().getMembersList();
    return IntStream.range(0, members.size())
        .filter(i -> members.get(i).getWeight() > 0)
        .boxed()
        .toList();
  }

  /** The same by name, so that neither ties nor rounding depend on who came first. */
  List<Integer> addingByName() {
    return adding(shard).stream().sorted(Comparator.comparing(i -> member(i).getClient())).toList();
  }

  Member member(int index) {
    return shard.manifest().getMembers(index);
  }

  /** What is left of the stage's room for values. */
  long room() {
    return shard.sources().windowBytes()
        - (keepsChunks ? (long) shard.manifest().getMembersCount() * Chunk.BYTES : 0);
  }

  Contents open(int index) {
    Origin origin = shard.work().getOrigins(index);
    int partition = member(index).getPosition().getPartition();
    if (origin.getOffsetsCount() == 1) {
      Bytes update = Bytes.wrap(log.value(partition, origin.getOffsets(0)));
      return new Contents(decoder.reopen(update, origin.getFormat()), update, () -> {});
    }
    Known member = Objects.requireNonNullElseGet(known.get(index), Known::new);
    if (member.layout == null) {
      member.lengths =
          origin.getLengthsCount() > 0
              ? Ints.toArray(origin.getLengthsList())
              : origin.getOffsetsList().stream()
                  .mapToInt(offset -> log.value(partition, offset).length)
                  .toArray();
    }
    Bytes update =
        Bytes.paged(
            member.lengths,
            chunk -> {
              if (chunk == member.keptIndex) {
                return member.kept;
              }
              byte[] bytes = log.value(partition, origin.getOffsets(chunk));
              if (keepsChunks && bytes.length <= Chunk.BYTES) {
                member.newestIndex = chunk;
                member.newest = bytes;
              }
              return bytes;
            });
    if (member.layout == null) {
      member.layout = decoder.reopen(update, origin.getFormat());
      if (known.size() < rememberedMembers) {
        known.put(index, member);
      }
    }
    return new Contents(member.layout, update, member::keepNewest);
  }
}

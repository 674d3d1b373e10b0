package io.fedstream.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Address;
import io.fedstream.round.proto.Note;
import java.nio.ByteBuffer;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/**
 * The key of a lane. Its key group depends on the partition alone, and the partitions lie evenly
 * around the key groups. So lanes spread evenly at any parallelism, and the subtask that owns a
 * partition's lanes can read that partition itself, with no shuffle.
 */
record LaneKey(String task, int partition, int partitions) {
  /** Flink's max parallelism. Savepoints depend on it. */
  static final int KEY_GROUPS = 360;

  static final Codec<LaneKey> CODEC =
      new Codec<>() {
        @Override
        public Class<LaneKey> type() {
          return LaneKey.class;
        }

        @Override
        public byte[] encode(LaneKey key) {
          byte[] task = key.task().getBytes(UTF_8);
          ByteBuffer bytes = ByteBuffer.allocate(2 * Integer.BYTES + task.length);
          return bytes.putInt(key.partition()).putInt(key.partitions()).put(task).array();
        }

        @Override
        public LaneKey decode(byte[] bytes) {
          ByteBuffer in = ByteBuffer.wrap(bytes);
          int partition = in.getInt();
          int partitions = in.getInt();
          return new LaneKey(UTF_8.decode(in).toString(), partition, partitions);
        }
      };

  /** Hash codes that Flink maps to each key group. Tasks take different ones, to fill hash maps. */
  private static final int[][] HASHES_OF_GROUP = findHashes(256);

  /**
   * A round's shards lie on different subtasks. Prepare lies opposite its task's Publish, since
   * those two are the parts that are not divided.
   */
  static LaneKey ofShard(Note note) {
    Address to = note.getTo();
    if (Stage.of(note) == Stage.PREPARE) {
      int publish = KeyGroupRangeAssignment.assignToKeyGroup(note.getTask(), KEY_GROUPS);
      return new LaneKey(Stage.key(note), (publish + KEY_GROUPS / 2) % KEY_GROUPS, KEY_GROUPS);
    }
    long turn = note.getTask().hashCode() + note.getRound() + to.getShard();
    return new LaneKey(
        Stage.key(note), Math.floorMod(turn, to.getParallelism()), to.getParallelism());
  }

  static int subtask(int partition, int partitions, int parallelism) {
    return KeyGroupRangeAssignment.computeOperatorIndexForKeyGroup(
        KEY_GROUPS, parallelism, keyGroup(partition, partitions));
  }

  /** Rounds up, because Flink rounds down on the way from a key group to its subtask. */
  private static int keyGroup(int partition, int partitions) {
    long group = ((long) partition * KEY_GROUPS + partitions - 1) / partitions;
    return (int) (group % KEY_GROUPS);
  }

  @Override
  public int hashCode() {
    int[] hashes = HASHES_OF_GROUP[keyGroup(partition, partitions)];
    return hashes[Math.floorMod(task.hashCode(), hashes.length)];
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof LaneKey key && partition == key.partition && task.equals(key.task);
  }

  private static int[][] findHashes(int perGroup) {
    int[][] hashes = new int[KEY_GROUPS][perGroup];
    int[] found = new int[KEY_GROUPS];
    for (int hash = 0, missing = KEY_GROUPS * perGroup; missing > 0; hash++) {
      int group = KeyGroupRangeAssignment.computeKeyGroupForKeyHash(hash, KEY_GROUPS);
      if (found[group] < perGroup) {
        hashes[group][found[group]++] = hash;
        missing--;
      }
    }
    return hashes;
  }
}

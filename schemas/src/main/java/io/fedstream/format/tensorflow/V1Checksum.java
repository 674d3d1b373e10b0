package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.format.Range;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Sweep;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32C;

/** Checks a block of a {@link V1Table}, which it is given together with its trailer. */
final class V1Checksum implements Sweep.Check {
  /** Tells a wrong checksum from a failure to load the bytes. */
  static final class Mismatch extends FedstreamException {
    private static final long serialVersionUID = 1L;

    private Mismatch(Range block) {
      super(
          Code.DATA_LOSS,
          V1Format.damage("the block at byte " + block.offset() + " fails its CRC32C checksum"));
    }
  }

  private final Range block;
  private final CRC32C crc = new CRC32C();
  private final ByteBuffer stored =
      ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN);
  private long uncovered;

  private V1Checksum(Range block) {
    this.block = block;
    this.uncovered = V1Table.checksumOf(block).offset() - block.offset();
  }

  static void checkNow(Range block, Bytes file) {
    V1Checksum checksum = new V1Checksum(block);
    withTrailer(block, file).forEachRun(checksum::update);
    checksum.verify();
  }

  /** At once, unless the file is being swept. */
  static void checkInSweep(Range block, Bytes file) {
    withTrailer(block, file).check(new V1Checksum(block));
  }

  private static Bytes withTrailer(Range block, Bytes file) {
    return file.slice(block.offset(), block.length() + V1Table.TRAILER_BYTES);
  }

  @Override
  public void update(ByteBuffer run) {
    int covered = (int) Math.min(uncovered, run.remaining());
    crc.update(run.slice(run.position(), covered));
    uncovered -= covered;
    stored.put(run.position(run.position() + covered));
  }

  @Override
  public void verify() {
    if (!holds()) {
      throw new Mismatch(block);
    }
  }

  /** The fuzzer replaces this. */
  boolean holds() {
    return V1Table.masked(crc) == stored.getInt(0);
  }
}

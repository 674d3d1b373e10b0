package io.fedstream.aggregate.kernel;

import static io.fedstream.wire.CompressedForm.TopK.BLOCK;

import io.fedstream.proto.Cause;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.wire.CompressedForm;
import java.util.Optional;

/** Each block lists some of its changes, and its others are 0. */
record SparseChange(CompressedForm.TopK form, long elements, Bytes values, Bytes indices)
    implements CompressedChange {
  @Override
  public Optional<Fault> fault(double largest) {
    for (long block = 0; block * BLOCK < elements; block++) {
      int previous = -1;
      for (int index : indicesOf(block)) {
        if (index <= previous || index >= lengthOf(block)) {
          return Optional.of(
              new Fault(
                  Cause.BAD_INDEX,
                  "has indices in block "
                      + block
                      + " that do not rise, or are not below "
                      + lengthOf(block)));
        }
        previous = index;
      }
      for (double value : valuesOf(block)) {
        if (!(Math.abs(value) <= largest)) {
          return Optional.of(
              new Fault(
                  Cause.NOT_FINITE,
                  "has a change in block " + block + " that is not finite in its dtype"));
        }
      }
    }
    return Optional.empty();
  }

  @Override
  public void addTo(long first, int count, double factor, double[] sums, int at) {
    for (long block = first / BLOCK; block * BLOCK < first + count; block++) {
      int start = (int) (block * BLOCK - first);
      int[] places = indicesOf(block);
      double[] changes = valuesOf(block);
      for (int i = 0; i < places.length; i++) {
        int place = start + places[i];
        if (place >= 0 && place < count) {
          sums[at + place] += factor * changes[i];
        }
      }
    }
  }

  private int lengthOf(long block) {
    return (int) Math.min(BLOCK, elements - block * BLOCK);
  }

  private double[] valuesOf(long block) {
    return Doubles.read(
        DType.FLOAT32, values, block * form.kept(BLOCK), form.kept(lengthOf(block)));
  }

  private int[] indicesOf(long block) {
    int[] places = new int[form.kept(lengthOf(block))];
    ElementRuns.visit(
        indices,
        Short.BYTES,
        block * form.kept(BLOCK),
        places.length,
        (array, offset, count, done) -> {
          for (int i = 0; i < count; i++) {
            places[(int) done + i] = LittleEndian.shortAt(array, offset + Short.BYTES * i) & 0xffff;
          }
        });
    return places;
  }
}

package io.fedstream.aggregate;

import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.List;

/**
 * A stretch of a result, as a {@link FinalStep} takes it. Unlike a {@link Slice} it never cuts a
 * block, since each block of a tensor has one stream of noise.
 *
 * @param position where its first value lies among the reduced values, in bytes
 */
public record StepSlice(long position, List<Block> blocks) {
  /** Part of a private round's bytes. */
  private static final int BLOCK_ELEMENTS = 1 << 15;

  private static final int MAX_BLOCKS = 4_096;

  /** Consecutive elements of the recipe's part with this index. */
  public record Block(int part, long first, int count) {}

  public static List<StepSlice> all(Recipe recipe) {
    List<StepSlice> slices = new ArrayList<>();
    List<Block> blocks = new ArrayList<>();
    int room = 0;
    long position = 0;
    for (int part = 0; part < recipe.parts().size(); part++) {
      TensorSpec reduced = Recipe.inFloat64(recipe.parts().get(part).result());
      long elements = reduced.shape().elements();
      for (long first = 0; first < elements; first += BLOCK_ELEMENTS) {
        int count = (int) Math.min(BLOCK_ELEMENTS, elements - first);
        if (count > room || blocks.size() == MAX_BLOCKS) {
          blocks = new ArrayList<>();
          slices.add(new StepSlice(position, blocks));
          room = BLOCK_ELEMENTS;
        }
        blocks.add(new Block(part, first, count));
        room -= count;
        position += (long) count * reduced.dtype().size();
      }
    }
    return slices;
  }

  public int valueBytes(Recipe recipe) {
    return blocks.stream()
        .mapToInt(block -> block.count() * recipe.parts().get(block.part()).result().dtype().size())
        .sum();
  }

  /** Of the optimisers' slots with this index. */
  public int slotBytes(Recipe recipe, int slot) {
    return blocks.stream()
        .filter(block -> slot < recipe.parts().get(block.part()).slots().size())
        .mapToInt(block -> block.count() * Double.BYTES)
        .sum();
  }
}

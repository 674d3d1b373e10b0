package io.fedstream.client;

import static io.fedstream.FedstreamException.invalid;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.fedstream.Text;
import io.fedstream.format.Formats;
import io.fedstream.format.Specs;
import io.fedstream.format.safetensors.SafetensorsFormat;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.CompressedForm;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Writes one model's change in a {@link CompressedForm}, a page at a time. It throws a {@link
 * FedstreamException} for a model that does not suit the round.
 */
public final class ChangeEncoder {
  /** Whole blocks of either form. */
  private static final int PAGE = 16 * CompressedForm.TopK.BLOCK;

  private static final float FLOAT16_RANGE = 65504;
  private static final int MAX_LEVEL = Byte.MAX_VALUE;

  private final CompressedForm form;
  private final @Nullable Bytes carried;
  private final Spool spool;
  private final List<Spool.Block> rest = new ArrayList<>();
  private long position;

  /** {@code carried} is the {@link #rest} of an earlier round, if there is any. */
  public ChangeEncoder(CompressedForm form, @Nullable Bytes carried, Spool spool) {
    this.form = form;
    this.carried = carried;
    this.spool = spool;
  }

  /** Without a base, the model is the change. {@code declared} are the Start's tensors. */
  public Bytes encode(
      List<TensorDeclaration> declared,
      Map<String, Tensor> model,
      @Nullable Map<String, Tensor> base) {
    Map<String, Tensor> sent = new LinkedHashMap<>(model);
    Map<String, List<String>> names =
        declared.stream()
            .collect(
                Collectors.groupingBy(
                    tensor -> tensor.getSameAs().isEmpty() ? tensor.getName() : tensor.getSameAs(),
                    Collectors.mapping(TensorDeclaration::getName, Collectors.toList())));
    for (TensorDeclaration tensor : declared) {
      if (tensor.getCompressed()) {
        List<String> tied = names.getOrDefault(tensor.getName(), List.of());
        TensorSpec spec =
            new TensorSpec(
                tensor.getName(), DType.named(tensor.getDtype()), Shape.of(tensor.getShapeList()));
        tied.forEach(sent::remove);
        parts(spec, only(model, tied, spec), base == null ? null : only(base, tied, spec))
            .forEach(part -> sent.put(part.getKey(), part.getValue()));
      }
    }
    Formats.SAFETENSORS.checkWritable(Specs.of(sent));
    return Bytes.joined(SafetensorsFormat.parts(sent, Map.of()));
  }

  /** What topK has not sent: the compressed tensors end to end, in float32. */
  Bytes rest() {
    return Spool.join(rest);
  }

  private static Tensor only(Map<String, Tensor> file, List<String> tied, TensorSpec spec) {
    List<Tensor> found = tied.stream().map(file::get).filter(Objects::nonNull).toList();
    if (found.isEmpty()
        || !found.get(0).dtype().isFloat()
        || !found.get(0).shape().equals(spec.shape())
        || !found.stream().skip(1).allMatch(found.get(0)::equals)) {
      throw invalid("tensor " + Text.quote(spec.name()) + " is not as the round has it");
    }
    return found.get(0);
  }

  private List<Map.Entry<String, Tensor>> parts(
      TensorSpec spec, Tensor model, @Nullable Tensor base) {
    List<Spool.Block> values = new ArrayList<>();
    List<Spool.Block> guide = new ArrayList<>();
    for (long first = 0; first < spec.shape().elements(); first += PAGE) {
      float[] changes = changes(spec, model, base, first);
      TensorSpec page = new TensorSpec("", DType.FLOAT32, Shape.of(changes.length));
      byte[] ofValues = new byte[(int) form.values(page).byteSize()];
      byte[] ofGuide = new byte[(int) form.guide(page).byteSize()];
      if (form instanceof CompressedForm.TopK topK) {
        takeLargest(topK, changes, over(ofValues), over(ofGuide));
        byte[] left = new byte[(int) page.byteSize()];
        over(left).asFloatBuffer().put(changes);
        rest.add(spool.add(left));
      } else {
        quantise(changes, over(ofValues), over(ofGuide));
      }
      values.add(spool.add(ofValues));
      guide.add(spool.add(ofGuide));
    }
    return List.of(part(form.values(spec), values), part(form.guide(spec), guide));
  }

  private float[] changes(TensorSpec spec, Tensor model, @Nullable Tensor base, long first) {
    int count = (int) Math.min(PAGE, model.shape().elements() - first);
    double[] sums = new double[count];
    add(1, model.dtype(), model.content(), first, sums);
    if (base != null) {
      add(-1, base.dtype(), base.content(), first, sums);
    }
    if (carried != null) {
      add(1, DType.FLOAT32, carried, position, sums);
    }
    position += count;
    // The job holds a change to the range of the tensor's dtype, in 128 levels.
    float largest = (spec.dtype() == DType.FLOAT16 ? FLOAT16_RANGE : Float.MAX_VALUE) / 2;
    float[] changes = new float[count];
    for (int i = 0; i < count; i++) {
      changes[i] = (float) sums[i];
      if (!(Math.abs(changes[i]) <= largest)) {
        throw invalid(
            "the change of tensor " + Text.quote(spec.name()) + " is not finite, or too large");
      }
    }
    return changes;
  }

  private static void add(int sign, DType dtype, Bytes content, long first, double[] sums) {
    ByteBuffer in =
        over(content.slice(first * dtype.size(), (long) sums.length * dtype.size()).toArray());
    for (int i = 0; i < sums.length; i++) {
      sums[i] += sign * Floats.next(dtype, in);
    }
  }

  private static void quantise(float[] changes, ByteBuffer levels, ByteBuffer scales) {
    for (int first = 0; first < changes.length; first += CompressedForm.Int8.BLOCK) {
      int end = Math.min(changes.length, first + CompressedForm.Int8.BLOCK);
      float largest = 0;
      for (int i = first; i < end; i++) {
        largest = Math.max(largest, Math.abs(changes[i]));
      }
      float scale = largest / MAX_LEVEL;
      scales.putFloat(scale);
      for (int i = first; i < end; i++) {
        int level = scale == 0 ? 0 : (int) Math.rint(changes[i] / scale);
        levels.put((byte) Math.max(-MAX_LEVEL, Math.min(MAX_LEVEL, level)));
      }
    }
  }

  /** Leaves 0 in the place of each change that it takes. Of equal ones it takes the first. */
  private static void takeLargest(
      CompressedForm.TopK form, float[] changes, ByteBuffer values, ByteBuffer indices) {
    for (int first = 0; first < changes.length; first += CompressedForm.TopK.BLOCK) {
      int length = Math.min(CompressedForm.TopK.BLOCK, changes.length - first);
      // The bits of floats that are not negative sort as the floats do.
      long[] ranks = new long[length];
      for (int i = 0; i < length; i++) {
        ranks[i] =
            ((long) -Float.floatToRawIntBits(Math.abs(changes[first + i])) << Integer.SIZE) | i;
      }
      Arrays.sort(ranks);
      for (int index :
          Arrays.stream(ranks, 0, form.kept(length))
              .mapToInt(rank -> (int) rank)
              .sorted()
              .toArray()) {
        indices.putShort((short) index);
        values.putFloat(changes[first + index]);
        changes[first + index] = 0;
      }
    }
  }

  private static Map.Entry<String, Tensor> part(TensorSpec spec, List<Spool.Block> blocks) {
    return Map.entry(spec.name(), Tensor.of(spec.dtype(), spec.shape(), Spool.join(blocks)));
  }

  private static ByteBuffer over(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }
}

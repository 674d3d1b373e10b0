package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Start;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.Tensor;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Turns one model into words, a page at a time. It throws a {@link FedstreamException} for a model
 * that does not suit the round, and never clamps a value. For one thread.
 */
final class ValueEncoder {
  private static final int PAGE = 1 << 13;

  private record Source(MaskedTensor tensor, Tensor model, @Nullable Tensor base) {}

  private final Start start;
  private final FixedPoint fixedPoint;
  private final List<Source> sources = new ArrayList<>();
  private final ByteBuffer page = ByteBuffer.allocate(PAGE * Double.BYTES).order(LITTLE_ENDIAN);
  private final float[] floats = new float[PAGE];
  private final double[] changes = new double[PAGE];
  private final double[] before = new double[PAGE];
  private final long[] pageOfWords = new long[PAGE];

  /** {@code base} is asked only if a tensor needs it, and is empty if the round has none. */
  ValueEncoder(
      Start start,
      FixedPoint fixedPoint,
      Map<String, Tensor> model,
      Supplier<Optional<Map<String, Tensor>>> base) {
    this.start = start;
    this.fixedPoint = fixedPoint;
    List<MaskedTensor> tensors = MaskedTensor.allOf(start);
    Optional<Map<String, Tensor>> subtracted =
        tensors.stream().anyMatch(MaskedTensor::isChange) ? base.get() : Optional.empty();
    Set<String> unclaimed = new TreeSet<>(model.keySet());
    for (MaskedTensor tensor : tensors) {
      tensor.names().forEach(unclaimed::remove);
      sources.add(
          new Source(
              tensor,
              tensor.in(model, "the update"),
              subtracted
                  .filter(file -> tensor.isChange())
                  .map(file -> tensor.in(file, "the base"))
                  .orElse(null)));
    }
    if (!unclaimed.isEmpty()) {
      throw invalid("the round has no tensor " + Text.quote(unclaimed.iterator().next()));
    }
  }

  long words() {
    return sources.stream().mapToLong(source -> source.tensor().words()).sum();
  }

  /** The receiver may change each array, but not keep it. */
  void encode(long weightUnits, Consumer<long[]> receiver) {
    double clip = start.getPrivacy().hasClipNorm() ? clipFactor() : 1;
    for (Source source : sources) {
      boolean isSummed = source.tensor().declared().getSummed();
      for (long first = 0; first < source.tensor().numbers(); first += PAGE) {
        receiver.accept(
            source.tensor().isFloat()
                ? floats(source, first, clip, isSummed ? 1 : fixedPoint.weight(weightUnits))
                : integers(source, first, isSummed ? 1 : weightUnits));
      }
    }
  }

  private double clipFactor() {
    double squared = 0;
    for (Source source : sources) {
      for (long first = 0;
          source.tensor().isFloat() && first < source.tensor().numbers();
          first += PAGE) {
        int count = readChanges(source, first);
        for (int i = 0; i < count; i++) {
          squared += changes[i] * changes[i];
        }
      }
      if (!Double.isFinite(squared)) {
        throw invalid(name(source) + " holds NaN, an infinity, or values too large to clip");
      }
    }
    return Math.min(1, start.getPrivacy().getClipNorm() / Math.sqrt(squared));
  }

  private long[] floats(Source source, long first, double clip, double weight) {
    int count = readChanges(source, first);
    long[] words = count == PAGE ? pageOfWords : new long[count];
    double factor = Math.scalb(weight, -fixedPoint.stepExponent());
    double bound = fixedPoint.bound();
    // Toward 0, so that rounding takes no clipped change beyond the norm.
    boolean truncates = start.getPrivacy().hasClipNorm();
    for (int i = 0; i < words.length; i++) {
      double change = changes[i] * clip;
      if (!(Math.abs(change) <= bound)) {
        throw beyondBound(source, first + i, change);
      }
      words[i] = (long) (truncates ? change * factor : Math.rint(change * factor));
    }
    return words;
  }

  private FedstreamException beyondBound(Source source, long index, double change) {
    return invalid(
        name(source)
            + (source.base() == null || !Double.isFinite(change) ? " holds " : " changes by ")
            + change
            + " at element "
            + index
            + ", and the policy's bound is "
            + fixedPoint.bound());
  }

  private long[] integers(Source source, long first, long factor) {
    int count = (int) Math.min(PAGE, source.tensor().numbers() - first);
    long[] words = new long[count * FixedPoint.WIDE_WORDS];
    // Noise does not cover integers, so they keep the base's values, and stay at the site.
    boolean isWithheld = start.getPrivacy().getNoiseMultiplier() > 0;
    DType dtype = source.model().dtype();
    for (int i = 0; i < count && !isWithheld; i++) {
      byte[] bigEndian = new byte[dtype.size()];
      for (int place = 0; place < bigEndian.length; place++) {
        bigEndian[place] =
            (byte) source.model().content().byteAt((first + i + 1) * dtype.size() - 1 - place);
      }
      BigInteger value =
          dtype.isSigned() ? new BigInteger(bigEndian) : new BigInteger(1, bigEndian);
      FixedPoint.putWide(
          (dtype == DType.BOOL ? value.min(BigInteger.ONE) : value)
              .multiply(BigInteger.valueOf(factor)),
          words,
          i * FixedPoint.WIDE_WORDS);
    }
    return words;
  }

  /** Returns how many it has put into {@link #changes}. */
  private int readChanges(Source source, long first) {
    int count = (int) Math.min(PAGE, source.tensor().numbers() - first);
    read(source.model(), first, count, changes);
    if (source.base() != null) {
      read(source.base(), first, count, before);
    }
    clearInfinities(source, first, count);
    if (source.base() != null) {
      for (int i = 0; i < count; i++) {
        changes[i] -= before[i];
      }
    }
    return count;
  }

  private void clearInfinities(Source source, long first, int count) {
    List<Long> runs = source.tensor().declared().getInfinitiesList();
    long end = 0;
    for (int run = 0; run + 1 < runs.size() && end < first + count; run += 2) {
      long begin = end + runs.get(run);
      end = begin + Math.abs(runs.get(run + 1));
      double infinity = runs.get(run + 1) < 0 ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY;
      for (long at = Math.max(begin, first); at < Math.min(end, first + count); at++) {
        int i = (int) (at - first);
        boolean isNoChange = start.getDeltas() && (changes[i] == 0 || Double.isNaN(changes[i]));
        if (changes[i] != infinity && !isNoChange) {
          throw invalid(
              name(source)
                  + " holds "
                  + changes[i]
                  + " at element "
                  + at
                  + ", where the round has "
                  + infinity);
        }
        changes[i] = 0;
        before[i] = 0;
      }
    }
  }

  private void read(Tensor tensor, long first, int count, double[] into) {
    DType dtype = tensor.dtype().real();
    tensor.content().copyTo(first * dtype.size(), page.array(), 0, count * dtype.size());
    page.clear();
    if (dtype == DType.FLOAT32) {
      page.asFloatBuffer().get(floats, 0, count);
      for (int i = 0; i < count; i++) {
        into[i] = floats[i];
      }
    } else {
      for (int i = 0; i < count; i++) {
        into[i] = Floats.next(dtype, page);
      }
    }
  }

  private static String name(Source source) {
    return "tensor " + Text.quote(source.tensor().spec().name());
  }
}

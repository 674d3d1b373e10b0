package io.fedstream.aggregate.kernel;

import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/**
 * On the part of the Vector API that has not changed since Java 17, whose vectors are
 * little-endian. It multiplies and then adds, since a fused step would round otherwise.
 */
final class VectorLoops implements Float32Loops {
  private static final VectorSpecies<Double> DOUBLES = DoubleVector.SPECIES_PREFERRED;
  private static final VectorSpecies<Byte> HALF =
      VectorSpecies.of(
          byte.class, VectorShape.forBitSize(Math.max(128, DOUBLES.vectorBitSize()) / 2));
  private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
  private static final VectorSpecies<Byte> WHOLE = INTS.withLanes(byte.class);
  private static final int EXPONENT = 0x7f80_0000;
  private static final int EXPONENT_ONE = 0x0080_0000;
  private static final Float32Loops REST = new Plain();

  @Override
  public void fold(byte[] x, int from, int count, double w, double[] sums, int at) {
    int whole = DOUBLES.loopBound(count);
    for (int i = 0; i < whole; i += DOUBLES.length()) {
      DoubleVector values =
          (DoubleVector)
              ByteVector.fromArray(HALF, x, from + 4 * i)
                  .reinterpretAsFloats()
                  .convertShape(VectorOperators.F2D, DOUBLES, 0);
      DoubleVector.fromArray(DOUBLES, sums, at + i).add(values.mul(w)).intoArray(sums, at + i);
    }
    REST.fold(x, from + 4 * whole, count - whole, w, sums, at + whole);
  }

  @Override
  public boolean allFinite(byte[] x, int from, int count) {
    // Memory delivers four stretches at once faster than one.
    int quarter = INTS.loopBound(count / 4);
    int whole = 4 * quarter;
    IntVector carries = IntVector.zero(INTS);
    for (int i = 0; i < quarter; i += INTS.length()) {
      carries =
          carries
              .or(carries(x, from + 4 * i))
              .or(carries(x, from + 4 * (i + quarter)))
              .or(carries(x, from + 4 * (i + 2 * quarter)))
              .or(carries(x, from + 4 * (i + 3 * quarter)));
    }
    return carries.reduceLanes(VectorOperators.OR) >= 0
        && REST.allFinite(x, from + 4 * whole, count - whole);
  }

  private static IntVector carries(byte[] x, int at) {
    return ByteVector.fromArray(WHOLE, x, at).reinterpretAsInts().and(EXPONENT).add(EXPONENT_ONE);
  }
}

package io.fedstream.aggregate.kernel;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/**
 * On Java 17's Vector API. It multiplies and then adds, since a fused step would round otherwise.
 */
final class VectorLoops implements Float32Loops {
  private static final VectorSpecies<Double> DOUBLES = DoubleVector.SPECIES_PREFERRED;
  private static final VectorSpecies<Float> FLOATS =
      VectorSpecies.of(
          float.class, VectorShape.forBitSize(Math.max(128, DOUBLES.vectorBitSize()) / 2));
  private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
  private static final int EXPONENT = 0x7f80_0000;
  private static final int EXPONENT_ONE = 0x0080_0000;
  private static final Float32Loops REST = new Plain();

  @Override
  public void fold(byte[] x, int from, int count, double w, double[] sums, int at) {
    int whole = DOUBLES.loopBound(count);
    for (int i = 0; i < whole; i += DOUBLES.length()) {
      DoubleVector values =
          (DoubleVector)
              FloatVector.fromByteArray(FLOATS, x, from + 4 * i, LITTLE_ENDIAN)
                  .convertShape(VectorOperators.F2D, DOUBLES, 0);
      DoubleVector.fromArray(DOUBLES, sums, at + i).add(values.mul(w)).intoArray(sums, at + i);
    }
    REST.fold(x, from + 4 * whole, count - whole, w, sums, at + whole);
  }

  @Override
  public boolean allFinite(byte[] x, int from, int count) {
    int whole = INTS.loopBound(count);
    IntVector carries = IntVector.zero(INTS);
    for (int i = 0; i < whole; i += INTS.length()) {
      carries =
          carries.or(
              IntVector.fromByteArray(INTS, x, from + 4 * i, LITTLE_ENDIAN)
                  .and(EXPONENT)
                  .add(EXPONENT_ONE));
    }
    return carries.reduceLanes(VectorOperators.OR) >= 0
        && REST.allFinite(x, from + 4 * whole, count - whole);
  }
}

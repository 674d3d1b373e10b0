package io.fedstream.aggregate.kernel;

import static java.lang.invoke.MethodHandles.byteArrayViewVarHandle;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.invoke.VarHandle;

/** Unaligned reads from a record's bytes. Each compiles to one load. */
public final class LittleEndian {
  private static final VarHandle SHORTS = byteArrayViewVarHandle(short[].class, LITTLE_ENDIAN);
  private static final VarHandle INTS = byteArrayViewVarHandle(int[].class, LITTLE_ENDIAN);
  private static final VarHandle LONGS = byteArrayViewVarHandle(long[].class, LITTLE_ENDIAN);
  private static final VarHandle FLOATS = byteArrayViewVarHandle(float[].class, LITTLE_ENDIAN);
  private static final VarHandle DOUBLES = byteArrayViewVarHandle(double[].class, LITTLE_ENDIAN);

  private LittleEndian() {}

  static short shortAt(byte[] bytes, int offset) {
    return (short) SHORTS.get(bytes, offset);
  }

  static int intAt(byte[] bytes, int offset) {
    return (int) INTS.get(bytes, offset);
  }

  static long longAt(byte[] bytes, int offset) {
    return (long) LONGS.get(bytes, offset);
  }

  public static float floatAt(byte[] bytes, int offset) {
    return (float) FLOATS.get(bytes, offset);
  }

  static double doubleAt(byte[] bytes, int offset) {
    return (double) DOUBLES.get(bytes, offset);
  }
}

package io.fedstream.fuzz;

import com.code_intelligence.jazzer.api.HookType;
import com.code_intelligence.jazzer.api.MethodHook;
import java.lang.invoke.MethodHandle;

/** Lets mutated files past the checksums, which a sender of bad files would simply get right. */
public final class Hooks {
  private Hooks() {}

  @MethodHook(
      type = HookType.REPLACE,
      targetClassName = "io.fedstream.format.tensorflow.V1Checksum",
      targetMethod = "holds")
  public static Boolean checksumHolds(MethodHandle method, Object self, Object[] args, int id) {
    return true;
  }

  @MethodHook(
      type = HookType.REPLACE,
      targetClassName = "io.fedstream.format.tensorflow.BundleEntry",
      targetMethod = "hasChecksum")
  public static Boolean entryHasChecksum(MethodHandle method, Object self, Object[] args, int id) {
    return true;
  }
}

package io.fedstream.large;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/** The workloads of {@code scripts/large-models}, scaled down together with their heaps. */
class LargeModelsInterop {
  private static final Model LARGER_THAN_THE_HEAP = new Model(44_000_000);

  @TempDir(cleanup = CleanupMode.ON_SUCCESS)
  Path folder;

  @Test
  @Tag("long")
  void memoryDoesNotGrowWithClients() {
    new Workloads(folder, "192m", "128m").manyClients(80);
  }

  @Test
  @Tag("long")
  void noProcessHoldsAnUpdateOrTheResult() throws IOException {
    new Workloads(folder, "160m", "128m").largeUpdates(LARGER_THAN_THE_HEAP, 2);
  }

  @Test
  @Tag("long")
  void theMedianHoldsOneSliceOfEachUpdate() {
    new Workloads(folder, "160m", "128m").median(new Model(2_500_000), 20, 1);
  }
}

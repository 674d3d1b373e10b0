package io.fedstream.upgrade;

import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.flink.CodecSerializer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.util.FileUtils;

/**
 * A savepoint, and the broker's folder and the secret that go with it, unpacked in {@code root}.
 */
record Fixture(Path root) {
  static final Path ALL = Path.of("src/test/resources/upgrade");
  static final int CURRENT_FORMAT = new CodecSerializer.Snapshot<>().getCurrentVersion();
  static final Path CURRENT = ALL.resolve("format-" + CURRENT_FORMAT);

  static final String ARCHIVE = "fixture.zip";

  static Fixture unpack(Path from, Path into) throws IOException {
    return unpack(from, ARCHIVE, into);
  }

  static Fixture unpack(Path from, String name, Path into) throws IOException {
    var unpacked = FileUtils.expandDirectory(flinkPath(from.resolve(name)), flinkPath(into));
    return new Fixture(Path.of(unpacked.getPath()));
  }

  void pack(Path into, String name) throws IOException {
    Path archive = Files.createDirectories(into).resolve(name);
    Files.deleteIfExists(archive);
    FileUtils.compressDirectory(flinkPath(root), flinkPath(archive));
  }

  Path savepoint() {
    return root.resolve("savepoint");
  }

  Path secret() {
    return root.resolve("secret");
  }

  List<Path> files() throws IOException {
    try (Stream<Path> paths = Files.walk(root)) {
      return paths.filter(Files::isRegularFile).toList();
    }
  }

  /** Markers are signed over the topics' ids, so copying the records would not do. */
  EmbeddedBroker startBroker() {
    return EmbeddedBroker.start(root.resolve("kafka"), 0, Map.of("log.retention.ms", "-1"));
  }

  /** With no state. */
  LocalCluster.Builder job(EmbeddedBroker broker) {
    return LocalCluster.builder().bootstrap(broker.bootstrap()).secretFile(secret());
  }

  LocalCluster.Builder restoredJob(EmbeddedBroker broker) {
    String path = "file://" + savepoint().toAbsolutePath();
    return job(broker).flinkSetting(StateRecoveryOptions.SAVEPOINT_PATH.key(), path);
  }

  private static org.apache.flink.core.fs.Path flinkPath(Path path) {
    return new org.apache.flink.core.fs.Path(path.toAbsolutePath().toString());
  }
}

package io.fedstream.crash;

import io.fedstream.cluster.Child;
import io.fedstream.cluster.StateBackend;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/** A broker and the job on one data folder, in two processes or in one. Nothing repairs them. */
final class Servers implements AutoCloseable {
  enum Layout {
    APART,
    ALL_IN_ONE
  }

  private final Path folder;
  private final Layout layout;
  private final StateBackend backend;
  private final Random random;
  private final int port = Child.freePort();
  private Child broker;
  private Child job;
  private int starts;
  private boolean holdsCheckpoints;
  private boolean takesCheckpoints;

  Servers(Path folder, Layout layout, StateBackend backend, long seed) {
    this.folder = folder;
    this.layout = layout;
    this.backend = backend;
    this.random = new Random(seed);
  }

  String bootstrap() {
    return "127.0.0.1:" + port;
  }

  Path secret() {
    return data().resolve("secret");
  }

  Path kafka() {
    return data().resolve("kafka");
  }

  /** Jobs that start from now on take no checkpoint, until {@link #allowCheckpoints}. */
  synchronized void holdCheckpoints() {
    holdsCheckpoints = true;
  }

  synchronized void allowCheckpoints() {
    holdsCheckpoints = false;
  }

  /** Starts whatever is not running, and does not wait. */
  synchronized void start() {
    if (layout == Layout.APART && broker == null) {
      broker = Child.broker(output("broker"), jvmOptions(), kafka(), port);
    }
    if (job == null) {
      takesCheckpoints = !holdsCheckpoints;
      job = Child.fedstream(output("up"), jvmOptions(), upArguments());
    }
  }

  /** Returns the time by which the victim was dead. */
  synchronized long kill(Victim victim) {
    requireAlive();
    if (victim == Victim.BOTH) {
      ProcessHandle.of(broker.pid()).ifPresent(ProcessHandle::destroyForcibly); // Both at once.
    }
    if (victim != Victim.BROKER) {
      job.kill();
      job = null;
    }
    if (victim == Victim.BROKER || victim == Victim.BOTH) {
      broker.kill();
      broker = null;
    }
    return System.currentTimeMillis();
  }

  synchronized long crash(Victim victim) {
    long deadAt = kill(victim);
    start();
    return deadAt;
  }

  synchronized boolean isReady() {
    return job != null && running().allMatch(Child::isReady);
  }

  void awaitReady() {
    Patience.await("the servers in " + folder, this::isReady);
  }

  synchronized void requireAlive() {
    running().forEach(Child::requireAlive);
  }

  boolean isFormatted() {
    return Files.exists(kafka().resolve("meta.properties"));
  }

  boolean hasTopic() {
    return inside(kafka().toFile()).anyMatch(file -> file.getName().startsWith("fedstream."));
  }

  /** 0 if there is none. */
  long newestCheckpoint() {
    return inside(data().resolve("checkpoints").toFile())
        .flatMap(Servers::inside)
        .filter(checkpoint -> new File(checkpoint, "_metadata").exists())
        .mapToLong(checkpoint -> Long.parseLong(checkpoint.getName().substring("chk-".length())))
        .max()
        .orElse(0);
  }

  /** Returns at once if the running job takes none. */
  void awaitNextCheckpoint() {
    long before = newestCheckpoint();
    Patience.await(
        "a checkpoint",
        () -> {
          requireAlive();
          return !takesCheckpoints || newestCheckpoint() > before;
        });
  }

  @Override
  public synchronized void close() {
    running().forEach(Child::kill);
  }

  private String[] upArguments() {
    String interval = takesCheckpoints ? random.nextInt(200, 2000) + "ms" : "10000d";
    return new String[] {
      "up",
      "--data-dir=" + data(),
      layout == Layout.APART ? "--bootstrap=" + bootstrap() : "--kafka-port=" + port,
      "--web-port=0",
      "--gateway-port=0",
      "--parallelism=" + random.nextInt(1, 4),
      "--state-backend=" + backend,
      "-Dexecution.checkpointing.interval=" + interval,
      "-Dexecution.checkpointing.min-pause=100ms"
    };
  }

  private static List<String> jvmOptions() {
    List<String> options = new ArrayList<>(Child.QUICK_START);
    options.add("-Dfedstream.log.level=info");
    String archive = System.getProperty("crash.classArchive");
    if (archive != null) {
      options.add("-XX:SharedArchiveFile=" + archive);
    }
    return options;
  }

  private Path data() {
    return folder.resolve("data");
  }

  private Path output(String name) {
    return folder.resolve("%02d-%s".formatted(++starts, name));
  }

  private Stream<Child> running() {
    return Stream.concat(Stream.ofNullable(broker), Stream.ofNullable(job));
  }

  // Unlike Files.list, this bears with a folder that Flink deletes meanwhile.
  private static Stream<File> inside(File folder) {
    return Stream.ofNullable(folder.listFiles()).flatMap(Stream::of);
  }
}

package io.fedstream.study;

import io.fedstream.cluster.Child;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

/** The job and the coordinator, each in a JVM that can be killed. */
final class Processes implements AutoCloseable {
  static final Duration PATIENCE = Duration.ofMinutes(2);

  private final Folder folder;
  private final Script script;
  private final String bootstrap;
  private Child job;
  private Child coordinator;
  private int jobs;
  private int coordinators;

  Processes(Folder folder, Script script, String bootstrap) {
    this.folder = folder;
    this.script = script;
    this.bootstrap = bootstrap;
  }

  void startJob() {
    job =
        Child.fedstream(
            output("job", ++jobs),
            jvmOptions(),
            "up",
            "--bootstrap=" + bootstrap,
            "--data-dir=" + folder.jobData(),
            "--web-port=0",
            "--gateway-port=0",
            "--parallelism=2",
            "--partitions=" + Storage.PARTITIONS,
            "-Dexecution.checkpointing.interval=300ms",
            "-Dexecution.checkpointing.min-pause=100ms");
  }

  void awaitJob() {
    await("the job").until(job::isReady);
  }

  void startCoordinator() {
    coordinator =
        Child.java(
            output("coordinator", ++coordinators),
            jvmOptions(),
            StudyCoordinator.class,
            bootstrap,
            folder.root().toString(),
            Integer.toString(script.rounds()),
            Integer.toString(script.sites()),
            Long.toString(script.seed()));
  }

  /** Sends SIGKILL, and starts a successor without waiting for it. */
  void crashJob() {
    requireHealthy();
    job.kill();
    startJob();
  }

  void crashCoordinator() {
    requireHealthy();
    coordinator.kill();
    startCoordinator();
  }

  /** A wait that fails as soon as a process does. */
  ConditionFactory await(String what) {
    return Awaitility.await(what)
        .pollInSameThread()
        .dontCatchUncaughtExceptions()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(10))
        .failFast(this::requireHealthy)
        .atMost(PATIENCE);
  }

  @Override
  public void close() {
    running().forEach(Child::kill);
  }

  @Override
  public String toString() {
    return "kills: %d of the job, %d of the coordinator".formatted(jobs - 1, coordinators - 1);
  }

  private void requireHealthy() {
    running().forEach(Child::requireAlive);
    if (job.output().contains("the job failed")) {
      throw new AssertionError("the job failed by itself: see " + output("job", jobs) + ".log");
    }
  }

  private Stream<Child> running() {
    return Stream.concat(Stream.ofNullable(job), Stream.ofNullable(coordinator));
  }

  private Path output(String name, int number) {
    return folder.root().resolve(name + "-" + number);
  }

  private static List<String> jvmOptions() {
    List<String> options = new ArrayList<>(Child.QUICK_START);
    String archive = System.getProperty("study.classArchive");
    if (archive != null) {
      options.add("-XX:SharedArchiveFile=" + archive);
    }
    return options;
  }
}

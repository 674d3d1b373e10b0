package io.fedstream.cli.model;

import io.fedstream.FedstreamException;
import io.fedstream.cli.files.InputFile;
import io.fedstream.cli.render.Terminal;
import io.fedstream.cli.render.TransferBar;
import io.fedstream.cli.round.RuleOptions;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Progress;
import io.fedstream.client.Result;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Update;
import io.fedstream.format.Format;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Start;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;

/** One round over files, in a task of its own. */
final class FileRound {
  /** A file as one client's update. */
  record Entry(String client, InputFile file, Format format, long size, OptionalDouble weight) {
    InputFile.Opened open() {
      return file.naming(() -> file.open(Optional.of(format)));
    }
  }

  /** There is no result if the round aborted. */
  record Outcome(Manifest manifest, Optional<Result> result) {}

  private static final long NUMBER = 1;
  private static final Duration ABANDON_TIMEOUT = Duration.ofSeconds(5);

  private final String task = "aggregate-" + UUID.randomUUID();
  private final Start start;
  private final List<Entry> entries;
  private final RuleOptions rules;
  private final Terminal terminal;
  private boolean mayBeOpen;

  FileRound(Start start, List<Entry> entries, RuleOptions rules, Terminal terminal) {
    this.rules = rules;
    this.start = start;
    this.entries = entries;
    this.terminal = terminal;
  }

  Outcome run(Connection connection) {
    try (Coordinator coordinator = new Coordinator(connection, terminal::note);
        Sender sender = new Sender(connection)) {
      rules.upload(coordinator, task);
      mayBeOpen = true;
      Round round = coordinator.start(task, NUMBER, start);
      sendAll(sender, round);
      round.requestCompletion();
      mayBeOpen = false;
      Manifest manifest = round.awaitManifest();
      if (manifest.getCode() != Code.OK) {
        return new Outcome(manifest, Optional.empty());
      }
      try (TransferBar bar = terminal.bar("fetching")) {
        return new Outcome(manifest, Optional.of(round.awaitResult(bar)));
      }
    }
  }

  /** Aborts the round if it was left open, since it would hold a shared job's memory for ever. */
  void abandon(Connection connection) {
    if (!mayBeOpen) {
      return;
    }
    try (Coordinator coordinator = new Coordinator(connection.withTimeout(ABANDON_TIMEOUT))) {
      coordinator.round(task, NUMBER).abort("fedstream aggregate gave up");
    } catch (FedstreamException e) {
      // The round never opened, or the cluster is gone. The first failure is the one to report.
    }
  }

  private void sendAll(Sender sender, Round round) {
    long total = entries.stream().mapToLong(Entry::size).sum();
    AtomicLong sent = new AtomicLong();
    try (TransferBar bar = terminal.bar("sending")) {
      for (Entry entry : entries) {
        AtomicLong ofFile = new AtomicLong();
        Progress progress =
            (done, size) -> bar.report(sent.addAndGet(done - ofFile.getAndSet(done)), total);
        Update update =
            round.update(entry.client(), entry.open().content()).withFormat(entry.format());
        sender.send(
            entry.weight().isPresent() ? update.withWeight(entry.weight().getAsDouble()) : update,
            progress);
      }
      sender.flush();
    }
  }
}

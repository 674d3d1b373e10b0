package io.fedstream.cli.admin;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.audit.Replay;
import io.fedstream.cli.ClusterCommand;
import io.fedstream.cli.files.OutputFile;
import io.fedstream.cli.render.Reports;
import io.fedstream.flink.Auditor;
import io.fedstream.flink.RoundArchive;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

@Command(
    name = "verify",
    sortOptions = false,
    description = "Judge an ended round again from the log, and compare with what was published.")
public final class VerifyCommand extends ClusterCommand {
  @Option(
      names = "--task",
      paramLabel = "NAME",
      description = "The task. Not needed with --archive.")
  @Nullable String task;

  @Option(
      names = "--archive",
      paramLabel = "DIR",
      description = "Check this archive, with no broker and no network.")
  @Nullable Path archive;

  @Mixin AuditOptions audit = new AuditOptions();

  @Option(
      names = "--without",
      paramLabel = "CLIENT",
      description = "Also write, to -o, the result as it would have been without this client.")
  @Nullable String without;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FILE",
      description = "For --without.")
  @Nullable Path output;

  @Override
  public void run() {
    if ((without == null) != (output == null)) {
      throw FedstreamException.invalid("--without CLIENT and -o FILE go together");
    }
    OutputFile target = output == null ? null : new OutputFile(output);
    if (archive != null) {
      RoundArchive archived = RoundArchive.open(archive, audit.secrets());
      checkIsWanted(archived.manifest());
      verify(archived.manifest(), archived::verify, archived::replayWithout, target);
    } else if (task != null) {
      Manifest manifest = audit.manifest(connection(), task);
      Auditor auditor = audit.auditor(broker);
      verify(
          manifest,
          () -> auditor.verify(manifest),
          client -> auditor.replayWithout(manifest, client),
          target);
    } else {
      throw new ParameterException(
          spec.commandLine(), "Missing required option: '--task=NAME' or '--archive=DIR'");
    }
  }

  private void checkIsWanted(Manifest archived) {
    if ((task != null && !task.equals(archived.getTask()))
        || (audit.round != null && audit.round != archived.getRound())) {
      throw FedstreamException.invalid(
          "the archive holds " + AuditOptions.name(archived) + ", which is not the one asked for");
    }
  }

  private void verify(
      Manifest manifest,
      Supplier<List<String>> findDifferences,
      Function<String, Replay.Outcome> replayWithout,
      @Nullable OutputFile target) {
    boolean canRecompute = audit.secrets().canRecompute(manifest);
    if (!canRecompute && without != null) {
      throw FedstreamException.invalid(
          "the round has noise, so --without needs --noise-secret-file");
    }
    List<String> differences = findDifferences.get();
    audit.noteConditions(terminal, manifest);
    String round = AuditOptions.name(manifest);
    if (!differences.isEmpty()) {
      AuditOptions.list(terminal, differences);
      throw new FedstreamException(
          Code.DATA_LOSS,
          round + " does not match the log, in " + differences.size() + " place(s)");
    }
    terminal.print(round + " verified: " + summary(manifest, canRecompute));
    if (without != null && target != null) {
      writeWithout(without, replayWithout, manifest, target);
    }
  }

  private static String summary(Manifest manifest, boolean canRecompute) {
    if (manifest.getCode() != Code.OK) {
      return "aborted with " + manifest.getCode();
    }
    if (!manifest.hasResult()) {
      return manifest.getStatus().getNumInputsAggregatedAndIncluded()
          + " score(s); "
          + Reports.ONLY_SCORES;
    }
    return manifest.getMembersCount()
        + " member(s), "
        + (canRecompute ? Reports.result(manifest.getResult()) : "result not checked");
  }

  private void writeWithout(
      String client,
      Function<String, Replay.Outcome> replay,
      Manifest manifest,
      OutputFile target) {
    String who = "client " + Text.quote(client);
    if (manifest.getMembersList().stream().noneMatch(m -> m.getClient().equals(client))) {
      throw FedstreamException.invalid(who + " is not a member of the round");
    }
    Replay.Outcome outcome = replay.apply(client);
    Manifest other = outcome.manifest();
    if (!other.hasResult()) {
      throw new FedstreamException(
          other.getCode(),
          "without " + who + " the round would have aborted: " + other.getMessage());
    }
    if (other.hasPrivacy()) {
      terminal.note("this is a second noisy result, which the task's epsilon does not cover");
    }
    String format =
        target.writeModel(
            Formats.named(other.getResult().getFormat()), outcome.result(), manifest::getStart);
    terminal.note(
        "wrote the result without "
            + who
            + " to "
            + Text.printable(target.path().toString())
            + ", as "
            + format);
  }
}

package io.fedstream.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.Version;
import io.fedstream.cli.access.GatewayCommand;
import io.fedstream.cli.access.InviteCommand;
import io.fedstream.cli.access.InvitesCommand;
import io.fedstream.cli.access.RevokeCommand;
import io.fedstream.cli.admin.ArchiveCommand;
import io.fedstream.cli.admin.KeygenCommand;
import io.fedstream.cli.admin.PruneCommand;
import io.fedstream.cli.admin.TaskCommand;
import io.fedstream.cli.admin.VerifyCommand;
import io.fedstream.cli.local.BenchCommand;
import io.fedstream.cli.local.DemoCommand;
import io.fedstream.cli.local.TraceCommand;
import io.fedstream.cli.local.UpCommand;
import io.fedstream.cli.model.AggregateCommand;
import io.fedstream.cli.model.ExportCommand;
import io.fedstream.cli.model.InspectCommand;
import io.fedstream.cli.model.ModelCommand;
import io.fedstream.cli.render.Terminal;
import io.fedstream.cli.round.HistoryCommand;
import io.fedstream.cli.round.HoldCommand;
import io.fedstream.cli.round.ResultCommand;
import io.fedstream.cli.round.RoundCommand;
import io.fedstream.cli.round.ScoreCommand;
import io.fedstream.cli.round.SendCommand;
import io.fedstream.cli.round.WatchCommand;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.proto.Code;
import io.fedstream.wire.WrittenDuration;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Locale;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;

/** The {@code fedstream} command. */
@Command(
    name = "fedstream",
    description = "Aggregates federated-learning rounds with Apache Kafka and Apache Flink.",
    synopsisSubcommandLabel = "COMMAND")
public final class Main {
  private static final List<Class<?>> COMMANDS =
      List.of(
          DemoCommand.class,
          UpCommand.class,
          GatewayCommand.class,
          InviteCommand.class,
          InvitesCommand.class,
          RevokeCommand.class,
          AggregateCommand.class,
          RoundCommand.class,
          ModelCommand.class,
          SendCommand.class,
          ScoreCommand.class,
          HoldCommand.class,
          ResultCommand.class,
          WatchCommand.class,
          HistoryCommand.class,
          VerifyCommand.class,
          ArchiveCommand.class,
          KeygenCommand.class,
          TaskCommand.class,
          PruneCommand.class,
          ExportCommand.class,
          InspectCommand.class,
          TraceCommand.class,
          BenchCommand.class,
          CompletionCommand.class);

  private static final String NO_MEMORY =
      "Java ran out of memory: give it more, as in JAVA_OPTS=-Xmx8g";

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = ScopeType.INHERIT,
      description = "Show this help.")
  boolean help;

  @Option(
      names = {"-V", "--version"},
      versionHelp = true,
      description = "Show the version.")
  boolean version;

  private Main() {}

  public static void main(String[] args) {
    Locale.setDefault(Locale.ROOT); // Numbers are data, and must not follow the user's language.

    // Made beforehand, since a heap that stays full leaves no room to print a sentence.
    byte[] lastWords = ("\nfedstream: " + NO_MEMORY + "\n").getBytes(UTF_8);
    PrintStream stderr = new PrintStream(new FileOutputStream(FileDescriptor.err), true, UTF_8);
    stderr.write(lastWords, 0, 0); // The first call loads classes.
    Runtime runtime = Runtime.getRuntime();
    int exitCode = ExitCode.SOFTWARE;
    try {
      exitCode = runToTheEnd(args);
    } catch (OutOfMemoryError e) {
      stderr.write(lastWords, 0, lastWords.length);
      runtime.halt(exitCode);
    }
    runtime.exit(Signals.received() ? Signals.exitCode() : exitCode);
  }

  private static int runToTheEnd(String[] args) {
    try {
      return run(Terminal.system(), args);
    } catch (OutOfMemoryError e) {
      throw e;
    } catch (Error e) {
      reportUnexpected(Terminal.system(), e); // And exit, which Kafka's threads would prevent.
      return ExitCode.SOFTWARE;
    }
  }

  /** Returns the exit code: 0, 1 for a failure, or 2 for arguments that do not parse. */
  public static int run(Terminal terminal, String... args) {
    CommandLine.IFactory factory = factory(terminal);
    CommandLine line = new CommandLine(new Main(), factory);
    neededFor(args).forEach(command -> line.addSubcommand(new CommandLine(command, factory)));
    line.setOut(terminal.out())
        .setErr(terminal.err())
        .setExpandAtFiles(false)
        .setCaseInsensitiveEnumValuesAllowed(true)
        .registerConverter(Duration.class, Main::duration)
        .setParameterExceptionHandler((mistake, unused) -> misused(terminal, mistake))
        .setExecutionExceptionHandler(
            (failure, at, parsed) -> failed(terminal, explained(failure, at)));
    line.getCommandSpec().version("fedstream " + Version.CURRENT);
    try {
      return line.execute(args.length == 0 ? new String[] {"--help"} : args);
    } catch (OutOfMemoryError e) {
      terminal.error(NO_MEMORY);
      return ExitCode.SOFTWARE;
    }
  }

  /** Reading every command's options would take longer than many a command does. */
  private static List<Class<?>> neededFor(String... args) {
    return COMMANDS.stream()
        .filter(command -> !command.equals(CompletionCommand.class))
        .filter(
            command ->
                args.length > 0 && command.getAnnotation(Command.class).name().equals(args[0]))
        .findFirst()
        .<List<Class<?>>>map(List::of)
        .orElse(COMMANDS);
  }

  private static CommandLine.IFactory factory(Terminal terminal) {
    return new CommandLine.IFactory() {
      @Override
      public <K> K create(Class<K> type) throws Exception {
        K made = CommandLine.defaultFactory().create(type);
        if (made instanceof Subcommand command) {
          command.terminal = terminal;
        }
        return made;
      }
    };
  }

  /** An option's time, rounded up to milliseconds so that a short one does not become none. */
  private static Duration duration(String text) {
    String refusal = Text.quote(text) + " is not " + WrittenDuration.EXPECTED;
    Duration time =
        WrittenDuration.parse(text)
            .orElseThrow(() -> new CommandLine.TypeConversionException(refusal));
    return time.plusNanos(999_999).truncatedTo(ChronoUnit.MILLIS);
  }

  private static int misused(Terminal terminal, ParameterException mistake) {
    String message = String.valueOf(mistake.getMessage()).replaceFirst("^Error: ", "");
    String sentence = message.substring(0, 1).toLowerCase(Locale.ROOT) + message.substring(1);
    String command = mistake.getCommandLine().getCommandSpec().qualifiedName();
    terminal.error(sentence + " (see " + command + " --help)");
    return ExitCode.USAGE;
  }

  /** Whichever command timed out, an open transaction may be why. */
  private static Exception explained(Exception failure, CommandLine at) {
    return failure instanceof FedstreamException known
            && known.code() == Code.DEADLINE_EXCEEDED
            && at.getCommand() instanceof ClusterCommand command
        ? OpenTransactions.explain(command.connection(), known)
        : failure;
  }

  private static int failed(Terminal terminal, Exception failure) {
    if (Signals.received() || failure instanceof Terminal.ReaderGone) {
      return ExitCode.SOFTWARE;
    }
    if (failure instanceof FedstreamException known) {
      terminal.error(known.getMessage());
    } else {
      reportUnexpected(terminal, failure);
    }
    return ExitCode.SOFTWARE;
  }

  private static void reportUnexpected(Terminal terminal, Throwable failure) {
    LoggerFactory.getLogger(Main.class).error("A command failed", failure);
    terminal.error("unexpected " + failure + "; the details are in " + Terminal.logFile());
  }
}

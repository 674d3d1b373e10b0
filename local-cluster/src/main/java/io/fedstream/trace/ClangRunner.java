package io.fedstream.trace;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.Text;
import io.fedstream.trace.Inliner.Advisor;
import io.fedstream.trace.Inliner.Decision;
import io.fedstream.trace.proto.Feature;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Traces the inlining heuristic of a stock clang, by answering each question with its default. */
final class ClangRunner implements Runner {
  private static final long serialVersionUID = 1L;
  private static final String KEY = "default";
  private static final List<String> WITH_DEFAULT =
      List.of("-mllvm", "-inliner-interactive-include-default");
  private static final Feature NO_REWARD =
      Feature.newBuilder().setFloats(Feature.Floats.newBuilder().addValues(0)).build();
  private static final String PROBE =
      "static int less(int n) { return n - 1; }\nint probe(int n) { return less(n); }\n";
  private static final Duration MIN_PROBE_TIME = Duration.ofSeconds(30);
  private static final Pattern TEXT_COLUMN = Pattern.compile(".*\\R\\s*(\\d{1,18})\\s");
  private static final int MAX_SIZE_OUTPUT = 1 << 16;

  private final List<String> compiler;
  private final @Nullable String sizeTool;
  private final Duration timeout;
  private final @Nullable String keepIn;
  private boolean misplacesDefault;

  /** {@code compiler} is clang, after its launcher if it has one. */
  ClangRunner(
      List<String> compiler, @Nullable String sizeTool, Duration timeout, @Nullable String keepIn) {
    this.compiler = List.copyOf(compiler);
    this.sizeTool = sizeTool;
    this.timeout = timeout;
    this.keepIn = keepIn;
  }

  /** Compiles a call that the heuristic is sure to inline, to see where that answer appears. */
  @Override
  public void open() throws IOException, InterruptedException {
    try (Workspace space = Workspace.create(null, "probe")) {
      Path source = Files.writeString(space.folder().resolve("probe.c"), PROBE);
      List<String> arguments = new ArrayList<>(List.of("-c", "-Oz", source.toString()));
      arguments.addAll(WITH_DEFAULT);
      Duration limit = Collections.max(List.of(timeout, MIN_PROBE_TIME));
      List<Decision> asked = compile(arguments, space, limit, Inliner.echoing(Inliner.DEFAULT));
      if (asked.size() != 1) {
        throw new IOException("it asked " + asked.size() + " questions about one call");
      }
      misplacesDefault = asked.get(0).answer() == 0;
      if (misplacesDefault
          && Inliner.echoing(Inliner.MISPLACED_DEFAULT).answer(0, asked.get(0).features()) != 1) {
        throw new IOException("it does not tell what its heuristic decides");
      }
    } catch (IOException e) {
      throw new IOException(
          Text.quote(String.join(" ", compiler))
              + " does not work as a clang with the interactive inliner, such as clang-22: "
              + e.getMessage(),
          e);
    }
  }

  @Override
  public List<Result> trace(Input module) throws IOException, InterruptedException {
    try (Workspace space = Workspace.create(keepIn, module.name())) {
      List<Decision> decisions = followHeuristic(module.arguments(), space);
      long size = measure(space);
      if (size == 0 || decisions.isEmpty()) {
        return List.of();
      }
      Steps steps = new Steps();
      for (Decision decision : decisions) {
        Feature answer = Steps.integer(decision.answer());
        decision.features().put(Inliner.DEFAULT, answer);
        steps.add(decision.features());
        steps.add("inlining_decision", answer);
        steps.add("reward", NO_REWARD);
      }
      return List.of(new Result(KEY, steps.toExample(), (double) size, (double) size));
    }
  }

  private List<Decision> followHeuristic(List<String> arguments, Workspace space)
      throws IOException, InterruptedException {
    List<String> telling = new ArrayList<>(arguments);
    telling.addAll(WITH_DEFAULT);
    String feature = misplacesDefault ? Inliner.MISPLACED_DEFAULT : Inliner.DEFAULT;
    List<Decision> told = compile(telling, space, timeout, Inliner.echoing(feature));
    if (!misplacesDefault || told.isEmpty()) {
      return told;
    }
    // Only a pass without the default has the true value of the feature that it overwrote.
    Advisor replay = (step, unused) -> step < told.size() ? told.get(step).answer() : 0;
    List<Decision> replayed = compile(arguments, space, timeout, replay);
    if (replayed.size() != told.size()) {
      throw new IOException("a second compilation asked other questions than the first");
    }
    return replayed;
  }

  private List<Decision> compile(
      List<String> arguments, Workspace space, Duration limit, Advisor advisor)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(compiler);
    command.addAll(arguments);
    command.addAll(List.of("-o", space.object().toString()));
    command.addAll(List.of("-mllvm", "-enable-ml-inliner=release"));
    command.addAll(List.of("-mllvm", "-inliner-interactive-channel-base=" + space.channel()));
    // The advisor would otherwise depart from the heuristic once the module has doubled.
    command.addAll(List.of("-mllvm", "-ml-advisor-size-increase-threshold=1000000"));
    return ChildProcess.run(
        command, space.errors(), limit, (stdout, stdin) -> Inliner.advise(stdout, stdin, advisor));
  }

  private long measure(Workspace space) throws IOException, InterruptedException {
    if (!Files.exists(space.object())) {
      throw new IOException("the compiler wrote no object");
    }
    if (sizeTool == null) {
      return ElfText.size(space.object());
    }
    String table =
        ChildProcess.run(
            List.of(sizeTool, space.object().toString()),
            space.folder().resolve("size-stderr.txt"),
            timeout,
            (stdout, stdin) -> new String(stdout.readNBytes(MAX_SIZE_OUTPUT), UTF_8));
    Matcher text = TEXT_COLUMN.matcher(table);
    if (!text.lookingAt()) {
      throw new IOException(Text.quote(sizeTool) + " printed no size, but " + Text.quote(table));
    }
    return Long.parseLong(text.group(1));
  }
}

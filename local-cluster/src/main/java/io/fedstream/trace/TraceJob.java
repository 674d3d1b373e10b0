package io.fedstream.trace;

import com.google.common.base.Throwables;
import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.trace.proto.Outcome;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * The bounded job that traces a corpus. The client checks the corpus and writes the files, and the
 * workers must see the corpus and the compiler under the same paths as it does.
 *
 * <pre>
 * ModuleQueue → Worker (chained, in parallel) → the client: Outputs
 * </pre>
 */
public final class TraceJob {
  public record Summary(int succeeded, int attempted, long records) {
    public String sentence() {
      return succeeded + " of " + attempted + " modules succeeded, " + records + " records written";
    }
  }

  private static final Duration PROGRESS_INTERVAL = Duration.ofSeconds(2);

  private final TraceOptions options;
  private final Outputs outputs;
  private final List<String> modules;
  private final Worker worker;
  private final CompletableFuture<Boolean> stop = new CompletableFuture<>();

  /** Traces with the clang that the options name. */
  public TraceJob(TraceOptions options) {
    this(options, options.clangRunner());
  }

  /** Refuses bad options, a bad corpus and outputs that cannot be written. Compiles nothing. */
  public TraceJob(TraceOptions options, Runner runner) {
    options.check();
    Corpus corpus = Corpus.open(options.corpus, options.edits());
    Map<String, Long> sizes = new HashMap<>();
    for (String name : corpus.description().modules()) {
      if (options.moduleFilter.matcher(name).lookingAt()) {
        sizes.put(name, CorpusFiles.size(corpus.load(name).bitcode()));
      }
    }
    if (sizes.isEmpty()) {
      throw FedstreamException.invalid(
          "--module_filter " + Text.quote(options.moduleFilter.pattern()) + " matches no module");
    }
    this.options = options;
    this.modules = Sampling.draw(sizes, options.samplingRate, options.seed);
    this.outputs = new Outputs(options);
    this.worker = new Worker(corpus, modules, runner, options.keyFilter);
  }

  /**
   * Runs once. {@code notes} gets a line for each failed module, and lines of progress. If this
   * throws, as it does when no module succeeds, the output files are as they were.
   */
  public Summary run(StreamExecutionEnvironment env, Consumer<String> notes) {
    try (outputs) {
      execute(env, notes);
      if (outputs.modules() == 0) {
        throw new FedstreamException(
            Code.FAILED_PRECONDITION,
            "none of " + modules.size() + " module(s) succeeded, so nothing was written");
      }
      outputs.publish();
      long records = options.records == null ? 0 : outputs.entries();
      return new Summary(outputs.modules(), modules.size(), records);
    } catch (FedstreamException e) {
      throw e;
    } catch (Exception e) {
      if (stop.isDone()) {
        throw new FedstreamException(Code.CANCELLED, "the trace was stopped", e);
      }
      throw new FedstreamException(
          Code.INTERNAL,
          "the trace failed: " + Text.printable(Throwables.getRootCause(e).toString()),
          e);
    }
  }

  /** From any thread. Makes {@link #run} throw, once the workers have ended their compilers. */
  public void cancel() {
    stop.complete(true);
  }

  private void execute(StreamExecutionEnvironment env, Consumer<String> notes) throws Exception {
    // With checkpoints or in batch mode, outcomes would be held back. A restart would repeat some.
    env.configure(
        new Configuration()
            .set(ExecutionOptions.RUNTIME_MODE, RuntimeExecutionMode.STREAMING)
            .set(RestartStrategyOptions.RESTART_STRATEGY, "none"));
    env.getCheckpointConfig().disableCheckpointing();
    int workers = Math.min(modules.size(), options.workers(Math.max(1, env.getParallelism())));
    env.setParallelism(workers);
    Iterator<Tuple2<Integer, byte[]>> pieces =
        env.fromSource(new ModuleQueue(modules.size()), WatermarkStrategy.noWatermarks(), "modules")
            .flatMap(worker, Worker.PIECES)
            .name("compile")
            .collectAsync();
    notes.accept("tracing " + modules.size() + " module(s) with " + workers + " worker(s)");
    JobClient job = env.executeAsync("fedstream trace");
    var unused = stop.thenCompose(asked -> job.cancel());
    try {
      gather(pieces, notes);
    } catch (IOException | RuntimeException e) {
      // Both fail if the job has ended already, which is just as good.
      job.cancel().exceptionally(ended -> null).join();
      job.getJobExecutionResult().exceptionally(cancelled -> null).join();
      throw e;
    }
  }

  private void gather(Iterator<Tuple2<Integer, byte[]>> pieces, Consumer<String> notes)
      throws IOException {
    Map<Integer, ByteString> partial = new HashMap<>();
    int done = 0;
    long lastNote = System.nanoTime();
    while (pieces.hasNext()) {
      Tuple2<Integer, byte[]> piece = pieces.next();
      ByteString bytes = partial.merge(piece.f0, ByteString.copyFrom(piece.f1), ByteString::concat);
      if (piece.f1.length > 0) {
        continue;
      }
      partial.remove(piece.f0);
      String module = modules.get(piece.f0);
      Outcome outcome = Outcome.parseFrom(bytes);
      if (outcome.hasRefusal()) {
        throw new FedstreamException(Code.FAILED_PRECONDITION, outcome.getRefusal());
      } else if (outcome.hasFailure()) {
        notes.accept(
            "failed " + Text.printable(module) + ": " + Text.printable(outcome.getFailure()));
      } else {
        outputs.add(module, outcome);
      }
      done++;
      if (done == modules.size() || System.nanoTime() - lastNote > PROGRESS_INTERVAL.toNanos()) {
        int failed = done - outputs.modules();
        notes.accept(done + " of " + modules.size() + " done, " + failed + " failed");
        lastNote = System.nanoTime();
      }
    }
    if (done < modules.size()) {
      throw new FedstreamException(
          Code.CANCELLED, "the job ended after " + done + " of " + modules.size() + " modules");
    }
  }
}

package io.fedstream.trace;

import io.fedstream.FedstreamException;
import io.fedstream.output.TfRecords;
import io.fedstream.trace.proto.Outcome;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.util.Collector;

/**
 * Traces the module of each number. Flink collects no record over 2 MB, so the {@link Outcome}
 * leaves in pieces, each with the module's number. An empty piece ends it.
 */
final class Worker implements FlatMapFunction<Long, Tuple2<Integer, byte[]>> {
  static final TypeInformation<Tuple2<Integer, byte[]>> PIECES =
      Types.TUPLE(Types.INT, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);

  private static final long serialVersionUID = 1L;
  private static final int PIECE_BYTES = 1 << 18;

  private final Corpus corpus;
  private final List<String> modules;
  private final Runner runner;
  private final Pattern keyFilter;
  private transient boolean opened;

  Worker(Corpus corpus, List<String> modules, Runner runner, Pattern keyFilter) {
    this.corpus = corpus;
    this.modules = modules;
    this.runner = runner;
    this.keyFilter = keyFilter;
  }

  @Override
  public void flatMap(Long number, Collector<Tuple2<Integer, byte[]>> out)
      throws InterruptedException {
    int module = number.intValue();
    byte[] bytes = outcome(modules.get(module)).toByteArray();
    for (int from = 0; from < bytes.length; from += PIECE_BYTES) {
      int to = Math.min(bytes.length, from + PIECE_BYTES);
      out.collect(Tuple2.of(module, Arrays.copyOfRange(bytes, from, to)));
    }
    out.collect(Tuple2.of(module, new byte[0]));
  }

  private Outcome outcome(String module) throws InterruptedException {
    try {
      if (!opened) {
        runner.open();
        opened = true;
      }
      Outcome.Builder outcome = Outcome.newBuilder();
      for (Runner.Result result : runner.trace(corpus.load(module))) {
        if (keyFilter.matcher(result.key()).lookingAt()) {
          outcome.addEntries(
              Outcome.Entry.newBuilder()
                  .setKey(result.key())
                  .setExample(TfRecords.payload(result.example()))
                  .setDefaultReward(result.defaultReward())
                  .setMovingAverageReward(result.movingAverageReward()));
        }
      }
      return outcome.build();
    } catch (IOException | RuntimeException e) {
      boolean explains = e.getClass() == IOException.class || e instanceof FedstreamException;
      String reason = explains ? String.valueOf(e.getMessage()) : e.toString();
      Outcome.Builder problem = Outcome.newBuilder();
      return (opened ? problem.setFailure(reason) : problem.setRefusal(reason)).build();
    }
  }
}

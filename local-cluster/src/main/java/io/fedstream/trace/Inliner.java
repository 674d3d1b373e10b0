package io.fedstream.trace;

import io.fedstream.Text;
import io.fedstream.trace.proto.Feature;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Our side of clang's interactive inliner: it sends a call's features, and waits for an answer. */
final class Inliner {
  static final String DEFAULT = "inlining_default";

  /** Up to LLVM 20, the heuristic's decision overwrites this feature, and the default stays 0. */
  static final String MISPLACED_DEFAULT = "callee_basic_block_count";

  /** An answer is 1 to inline, and 0 not to. */
  record Decision(Map<String, Feature> features, long answer) {}

  @FunctionalInterface
  interface Advisor {
    long answer(int step, Map<String, Feature> features) throws IOException;
  }

  private Inliner() {}

  static Advisor echoing(String feature) {
    return (step, features) -> {
      Feature value = features.get(feature);
      if (value == null || value.getIntegers().getValuesCount() != 1) {
        throw new IOException("the compiler does not send " + Text.quote(feature));
      }
      return value.getIntegers().getValues(0);
    };
  }

  static List<Decision> advise(InputStream questions, OutputStream answers, Advisor advisor)
      throws IOException {
    List<Decision> decisions = new ArrayList<>();
    CompilerLog log = new CompilerLog(questions);
    ByteBuffer reply = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.nativeOrder());
    for (CompilerLog.Step step = log.next(); step != null; step = log.next()) {
      long answer = advisor.answer(decisions.size(), step.features());
      answers.write(reply.putLong(0, answer).array());
      answers.flush();
      decisions.add(new Decision(step.features(), answer));
    }
    return decisions;
  }
}

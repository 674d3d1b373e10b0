package io.fedstream.trace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import io.fedstream.trace.proto.Feature;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CompilerLogTest {
  @Test
  void readsContextsScoresAndNewlinesInTensorsAsUpstreamDoes() throws IOException {
    Map<String, Map<String, List<Object>>> contexts = new HashMap<>();
    for (CompilerLog.Step step : steps(stream("synthetic_log"))) {
      var lists = contexts.computeIfAbsent(step.context(), unused -> new HashMap<>());
      step.features()
          .forEach(
              (name, value) ->
                  lists.computeIfAbsent(name, unused -> new ArrayList<>()).add(values(value)));
    }

    assertThat(new Gson().toJsonTree(contexts))
        .isEqualTo(Fixtures.json("streams/synthetic_log.json"));
  }

  @ParameterizedTest
  @CsvSource({
    "digest.clang22, 22.1.8, util/digest, inlining_default",
    "geometry.clang22, 22.1.8, geometry, inlining_default",
    "leaf.clang22, 22.1.8, leaf, inlining_default",
    "digest.clang19, 19.1.7, util/digest, callee_basic_block_count",
    "geometry.clang19, 19.1.7, geometry, callee_basic_block_count",
    "leaf.clang19, 19.1.7, leaf, callee_basic_block_count"
  })
  void answersARecordedCompilerWithItsHeuristic(
      String stream, String release, String module, String holdsDefault) throws IOException {
    JsonObject expected = Fixtures.expected(release, "-Oz").getAsJsonObject(module);
    ByteArrayOutputStream replies = new ByteArrayOutputStream();

    Steps steps = new Steps();
    Inliner.advise(new ByteArrayInputStream(stream(stream)), replies, Inliner.echoing(holdsDefault))
        .forEach(decision -> steps.add(decision.features()));

    List<Long> answers = Fixtures.longs(expected.get("answers"));
    ByteBuffer wanted =
        ByteBuffer.allocate(answers.size() * Long.BYTES).order(ByteOrder.nativeOrder());
    answers.forEach(wanted::putLong);
    assertThat(replies.toByteArray()).isEqualTo(wanted.array());
    Map<String, List<Long>> read = Fixtures.integers(steps.toExample());
    Map<String, List<Long>> features = Fixtures.integers(expected.getAsJsonObject("features"));
    for (String answer : List.of(holdsDefault, "inlining_default", "inlining_decision")) {
      read.remove(answer);
      features.remove(answer);
    }
    assertThat(read).isEqualTo(features);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 5, 12, 30})
  void aLogThatIsCutOffIsNotTakenAsWhole(int lost) throws IOException {
    byte[] whole = stream("synthetic_log");

    assertThatThrownBy(() -> steps(Arrays.copyOf(whole, whole.length - lost)))
        .isInstanceOf(EOFException.class);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          Welcome to the launcher                                                | unexpected line
          {"features":[{"name":"a","type":"bool","shape":[1]}]}                  | unknown type
          {"features":[{"name":"a","type":"float","shape":[65536,65536,65536]}]} | 16 MiB
          """)
  void aBadHeaderIsNamed(String header, String message) {
    assertThatThrownBy(() -> steps((header + "\n").getBytes(UTF_8))).hasMessageContaining(message);
  }

  private static Object values(Feature feature) {
    return feature.hasFloats()
        ? feature.getFloats().getValuesList()
        : feature.getIntegers().getValuesList();
  }

  private static byte[] stream(String name) throws IOException {
    return Files.readAllBytes(Fixtures.FOLDER.resolve("streams/" + name + ".bin"));
  }

  private static List<CompilerLog.Step> steps(byte[] bytes) throws IOException {
    CompilerLog log = new CompilerLog(new ByteArrayInputStream(bytes));
    List<CompilerLog.Step> steps = new ArrayList<>();
    for (CompilerLog.Step step = log.next(); step != null; step = log.next()) {
      steps.add(step);
    }
    return steps;
  }
}

package io.fedstream.trace;

import static io.fedstream.trace.LogTensor.member;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import io.fedstream.Text;
import io.fedstream.trace.proto.Feature;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Reads LLVM's training log, and never waits for a byte beyond the step that it returns.
 *
 * <pre>
 * {"features":[SPEC,...],"score":SPEC}    the score is optional
 * {"context":"name"}                      may recur
 * {"observation":0}
 * each feature's bytes, then a newline
 * {"outcome":0}                           these two lines only with a score
 * the score's bytes, then a newline
 * </pre>
 */
final class CompilerLog {
  record Step(String context, Map<String, Feature> features) {}

  private static final String OBSERVATION = "{\"observation\":";
  private static final int MAX_LINE_BYTES = 1 << 20;
  private static final int MAX_TENSOR_BYTES = 64 << 20;

  private final InputStream in;
  private final List<LogTensor> features = new ArrayList<>();
  private @Nullable LogTensor score;
  private boolean hasHeader;
  private String context = "";
  private long tensorBytes;

  CompilerLog(InputStream in) {
    this.in = in;
  }

  /** Null at the end. An empty stream is a log without steps. */
  @Nullable Step next() throws IOException {
    for (String line = line(); line != null; line = line()) {
      if (hasHeader && line.startsWith(OBSERVATION)) {
        return step(); // Nearly every line is one, and parsing it would tell nothing more.
      }
      try {
        JsonObject json = JsonParser.parseString(line).getAsJsonObject();
        if (!hasHeader) {
          readHeader(json);
        } else if (json.has("context")) {
          context = json.get("context").getAsString();
        } else if (json.has("observation")) {
          return step();
        } else {
          throw unexpected(line);
        }
      } catch (JsonParseException
          | IllegalStateException
          | UnsupportedOperationException
          | NumberFormatException e) {
        throw unexpected(line);
      }
    }
    return null;
  }

  private void readHeader(JsonObject header) throws IOException {
    for (JsonElement spec : member(header, "features").getAsJsonArray()) {
      features.add(LogTensor.of(spec));
    }
    score = header.has("score") ? LogTensor.of(header.get("score")) : null;
    hasHeader = true;
  }

  private Step step() throws IOException {
    Map<String, Feature> values = new HashMap<>(2 * features.size());
    readTensors(features, values);
    if (score != null) {
      List<LogTensor> outcome = List.of(score);
      String line = requiredLine();
      if (!JsonParser.parseString(line).getAsJsonObject().has("outcome")) {
        throw unexpected(line);
      }
      readTensors(outcome, values);
    }
    return new Step(context, values);
  }

  private void readTensors(List<LogTensor> tensors, Map<String, Feature> into) throws IOException {
    for (LogTensor tensor : tensors) {
      tensorBytes += tensor.bytes();
      if (tensorBytes > MAX_TENSOR_BYTES) {
        throw new IOException("the compiler's log holds more than 64 MiB of tensors");
      }
      byte[] content = new byte[tensor.bytes()];
      if (in.readNBytes(content, 0, content.length) < content.length) {
        throw cutOff();
      }
      into.put(tensor.name(), tensor.decode(content));
    }
    String rest = requiredLine();
    if (!rest.isEmpty()) {
      throw unexpected(rest);
    }
  }

  private String requiredLine() throws IOException {
    String line = line();
    if (line == null) {
      throw cutOff();
    }
    return line;
  }

  private @Nullable String line() throws IOException {
    ByteArrayOutputStream line = new ByteArrayOutputStream();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        if (line.size() > 0) {
          throw cutOff();
        }
        return null;
      }
      if (line.size() == MAX_LINE_BYTES) {
        throw new IOException("the compiler's log has a line of more than 1 MiB");
      }
      line.write(next);
    }
    return line.toString(UTF_8);
  }

  private static IOException unexpected(String line) {
    return new IOException("the compiler's log has the unexpected line " + Text.quote(line));
  }

  private static EOFException cutOff() {
    return new EOFException("the compiler's log is cut off");
  }
}

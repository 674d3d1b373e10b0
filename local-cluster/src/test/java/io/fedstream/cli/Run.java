package io.fedstream.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.cli.render.Terminal;
import io.fedstream.tensor.Bytes;
import java.io.ByteArrayOutputStream;
import java.util.stream.Stream;

/** One run of the command line in this JVM. */
public record Run(int exitCode, Bytes stdout, String err) {
  public static Run fedstream(Object... args) {
    var out = new ByteArrayOutputStream();
    var err = new ByteArrayOutputStream();
    String[] words = Stream.of(args).map(String::valueOf).toArray(String[]::new);
    int exitCode = Main.run(Terminal.redirected(out, err), words);
    return new Run(exitCode, Bytes.wrap(out.toByteArray()), err.toString(UTF_8));
  }

  public String out() {
    return new String(stdout.toArray(), UTF_8);
  }

  public JsonObject json() {
    return JsonParser.parseString(assertSucceeded().out()).getAsJsonObject();
  }

  public Run assertSucceeded() {
    assertThat(exitCode).as("exit code after: %s", err).isZero();
    return this;
  }

  /** A user's mistake gives one sentence, no data and a non-zero exit. */
  public void assertRefused(String... words) {
    assertThat(err).hasLineCount(1).startsWith("fedstream: ").contains(words);
    assertThat(err).doesNotContain("Exception");
    assertThat(out()).isEmpty();
    assertThat(exitCode).isNotZero();
  }
}

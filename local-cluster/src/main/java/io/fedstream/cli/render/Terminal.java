package io.fedstream.cli.render;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintWriter;
import org.apache.commons.io.function.IOConsumer;

/** A command's two streams, always in UTF-8: data goes to stdout, and all else to stderr. */
public final class Terminal {
  /** Whoever read stdout has stopped, as {@code head} does. That deserves no message. */
  public static final class ReaderGone extends RuntimeException {
    private static final long serialVersionUID = 1L;
  }

  private static final int BUFFER_BYTES = 1 << 16;

  private final OutputStream stdout;
  private final PrintWriter err;
  private final boolean outIsScreen;
  private final boolean errIsScreen;

  private Terminal(OutputStream out, OutputStream err, boolean outIsScreen, boolean errIsScreen) {
    this.stdout = new BufferedOutputStream(out, BUFFER_BYTES);
    this.err = new PrintWriter(err, true, UTF_8);
    this.outIsScreen = outIsScreen;
    this.errIsScreen = errIsScreen;
  }

  /** Java 17 cannot tell which of its streams is a terminal, so the launcher says. */
  public static Terminal system() {
    return new Terminal(
        new FileOutputStream(FileDescriptor.out),
        new FileOutputStream(FileDescriptor.err),
        Boolean.getBoolean("fedstream.stdout.terminal"),
        Boolean.getBoolean("fedstream.stderr.terminal"));
  }

  public static Terminal redirected(OutputStream out, OutputStream err) {
    return new Terminal(out, err, false, false);
  }

  /** Where Kafka and Flink log. */
  public static String logFile() {
    return System.getProperty("fedstream.log", "fedstream.log");
  }

  /** One line of data. */
  public void print(String line) {
    write(out -> out.write((line + "\n").getBytes(UTF_8)));
  }

  /** One line for whoever watches. */
  public void note(String line) {
    err.println(line);
  }

  /** A bar that shows only on a terminal, and only if the transfer is long. Close it. */
  public TransferBar bar(String label) {
    return new TransferBar(label, errIsScreen ? err : null);
  }

  public void write(IOConsumer<OutputStream> content) {
    try {
      content.accept(stdout);
      stdout.flush();
    } catch (IOException e) {
      if ("Broken pipe".equals(e.getMessage())) {
        throw new ReaderGone();
      }
      throw new FedstreamException(
          Code.UNAVAILABLE, "cannot write to stdout: " + e.getMessage(), e);
    }
  }

  public void error(String sentence) {
    note("fedstream: " + Text.printable(sentence));
  }

  public boolean outIsScreen() {
    return outIsScreen;
  }

  public boolean errIsScreen() {
    return errIsScreen;
  }

  public PrintWriter out() {
    return new PrintWriter(stdout, true, UTF_8);
  }

  public PrintWriter err() {
    return err;
  }
}

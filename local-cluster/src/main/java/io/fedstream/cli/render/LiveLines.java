package io.fedstream.cli.render;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;

/** Lines on a terminal that each drawing replaces. Between drawings the terminal is as it was. */
public final class LiveLines {
  // A line that wrapped would take two rows, so long ones are cut at the edge.
  private static final String WRAP_OFF = "\033[?7l";
  private static final String WRAP_ON = "\033[?7h";
  private static final String CLEAR_LINE = "\r\033[2K";
  private static final String CLEAR_BELOW = "\033[J";

  private final Terminal terminal;
  private List<String> shown = List.of();

  public LiveLines(Terminal terminal) {
    this.terminal = terminal;
  }

  /** The lines must be printable. */
  public void draw(List<String> lines) {
    if (lines.equals(shown)) {
      return;
    }
    StringBuilder frame = new StringBuilder(WRAP_OFF);
    if (!shown.isEmpty()) {
      frame.append("\033[").append(shown.size()).append('A');
    }
    lines.forEach(line -> frame.append(CLEAR_LINE).append(line).append('\n'));
    frame.append(CLEAR_BELOW).append(WRAP_ON);
    terminal.write(out -> out.write(frame.toString().getBytes(UTF_8)));
    shown = List.copyOf(lines);
  }

  /** Writes to stderr, and leaves the next drawing to go below that. */
  public void note(String line) {
    terminal.note(line);
    shown = List.of();
  }
}

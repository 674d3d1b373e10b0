package io.fedstream.history;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.Text;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Site;
import io.fedstream.history.proto.BoardEvent;
import io.fedstream.history.proto.Point;
import io.fedstream.history.proto.Points;
import io.fedstream.history.proto.SessionLog;
import io.fedstream.output.Destination;
import io.fedstream.output.TfRecords;
import io.fedstream.proto.Code;
import io.fedstream.wire.Sha256;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.commons.io.function.Uncheck;
import org.jspecify.annotations.Nullable;

/**
 * A history as TensorBoard's runs: the means in the folder itself, and each site in a folder under
 * {@code sites}. The step is the round. It replaces what it wrote there before, and nothing else.
 */
public final class TensorBoardFolder {
  private static final String SITES = "sites";
  private static final String PREFIX = "events.out.tfevents.";
  private static final String SUFFIX = ".fedstream";
  private static final Pattern UNFIT_FOR_PATH = Pattern.compile("^\\.|\\.$|[^\\p{L}\\p{N}._-]");

  /** At four bytes each, these and a digest fit a file name. */
  private static final int MAX_NAME_CHARACTERS = 48;

  private static final int DIGEST_DIGITS = 12;

  private final Path folder;
  private final Run means = new Run();
  private final Map<String, Run> sites = new TreeMap<>();

  public TensorBoardFolder(Path folder) {
    if (Files.exists(folder) && !Files.isDirectory(folder)) {
      throw Destination.cannotWrite(folder, "it is not a folder");
    }
    this.folder = folder;
  }

  public void add(HistoryEntry round) {
    Map<String, Double> points = Series.of(round.metrics(), round.scores(), '/');
    if (round.trains() && round.code() == Code.OK) {
      points.put("round/members", (double) round.members());
    }
    put(points, "round/epsilon", round.epsilon());
    means.add(round, points);
    Series.sitesOf(round).forEach((client, site) -> add(round, client, site));
  }

  /**
   * A TensorBoard that is running reads no file twice, and goes on only to a later name. So each
   * writing has a new name, with the time in it.
   */
  public void write() {
    String name = PREFIX + Instant.now().toEpochMilli() + SUFFIX;
    try {
      List<Path> earlier = earlierFiles();
      means.write(folder.resolve(name));
      Set<String> taken = new HashSet<>();
      for (var site : sites.entrySet()) {
        site.getValue()
            .write(folder.resolve(SITES).resolve(folderName(site.getKey(), taken)).resolve(name));
      }
      for (Path file : earlier) {
        if (!file.endsWith(name)) {
          Files.deleteIfExists(file);
        }
      }
    } catch (IOException e) {
      throw Destination.cannotWrite(
          folder,
          e instanceof AccessDeniedException
              ? "permission denied"
              : Text.printable(String.valueOf(e.getMessage())));
    }
  }

  private void add(HistoryEntry round, String client, Site site) {
    Map<String, Double> points = Series.of(site.metrics(), site.scores(), '/');
    put(points, "update/weight", site.weight());
    put(points, "update/norm", site.norm());
    sites.computeIfAbsent(client, key -> new Run()).add(round, points);
  }

  private static void put(Map<String, Double> points, String tag, @Nullable Double value) {
    if (value != null) {
      points.put(tag, value);
    }
  }

  private List<Path> earlierFiles() throws IOException {
    List<Path> files = list(folder, PREFIX + "*" + SUFFIX);
    for (Path site : list(folder.resolve(SITES), "*")) {
      files.addAll(list(site, PREFIX + "*" + SUFFIX));
    }
    return files;
  }

  private static List<Path> list(Path parent, String glob) throws IOException {
    List<Path> found = new ArrayList<>();
    if (Files.isDirectory(parent)) {
      try (DirectoryStream<Path> children = Files.newDirectoryStream(parent, glob)) {
        children.forEach(found::add);
      }
    }
    return found;
  }

  /**
   * The id itself, if it is a plain name that differs from the others by more than case, which some
   * file systems ignore. Else its plain characters and its digest.
   */
  private static String folderName(String client, Set<String> taken) {
    String plain = UNFIT_FOR_PATH.matcher(client).replaceAll("_");
    int length = Math.min(MAX_NAME_CHARACTERS, plain.codePointCount(0, plain.length()));
    String cut = plain.substring(0, plain.offsetByCodePoints(0, length));
    return cut.equals(client) && taken.add(client.toLowerCase(Locale.ROOT))
        ? client
        : cut + "~" + Sha256.of(client.getBytes(UTF_8)).substring(0, DIGEST_DIGITS);
  }

  /**
   * One file's events. They stay in memory, since a study may have more sites than files can be
   * open.
   */
  private static final class Run {
    private final ByteArrayOutputStream events = new ByteArrayOutputStream();

    void add(HistoryEntry round, Map<String, Double> values) {
      BoardEvent.Builder event =
          BoardEvent.newBuilder().setWallTime(round.closedAt().toEpochMilli() / 1e3);
      if (events.size() == 0) {
        append(event.setFileVersion("brain.Event:2"));
        append(event.setSessionLog(SessionLog.newBuilder().setStatus(SessionLog.Status.START)));
      }
      Points.Builder points = Points.newBuilder();
      values.forEach(
          (tag, value) ->
              points.addValue(
                  Point.newBuilder()
                      .setTag(Text.printable(tag))
                      .setSimpleValue(value.floatValue())));
      append(event.setStep(round.round()).setSummary(points));
    }

    void write(Path file) throws IOException {
      Files.createDirectories(file.toAbsolutePath().getParent());
      Destination destination = new Destination(file);
      try (Closeable unused = destination::discardDraft) {
        try (OutputStream out = destination.draft()) {
          events.writeTo(out);
        }
        destination.publish();
      }
    }

    private void append(BoardEvent.Builder event) {
      Uncheck.run(() -> TfRecords.write(event.build().toByteArray(), events));
    }
  }
}

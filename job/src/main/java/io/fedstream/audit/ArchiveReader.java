package io.fedstream.audit;

import io.fedstream.audit.RoundSource.TopicIds;
import io.fedstream.proto.Manifest;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Reads a round from a folder that {@link ArchiveWriter} filled. It keeps no file open. */
public final class ArchiveReader implements RoundSource {
  private final ArchiveFiles files;
  private final ArchiveContents contents;
  private final Manifest manifest;
  private final ArchivedLog updates;
  private final ArchivedLog inputs;
  private final ArchivedLog result;
  private final ArchivedLog state;

  /** Refuses a folder with a missing or malformed file, or a changed model or earlier manifest. */
  public ArchiveReader(Path folder) {
    files = new ArchiveFiles(folder);
    try {
      contents = ArchiveContents.read(files);
      manifest = files.manifest(ArchiveFiles.MANIFEST);
      updates = new ArchivedLog(files, ArchiveFiles.UPDATES);
      inputs = new ArchivedLog(files, ArchiveFiles.INPUTS);
      result = new ArchivedLog(files, ArchiveFiles.RESULT);
      state = new ArchivedLog(files, ArchiveFiles.STATE);
    } catch (IOException e) {
      throw files.unreadable(e);
    }
    for (ArchivedLog models : List.of(inputs, result, state)) {
      List<String> changes = models.changes(contents);
      if (!changes.isEmpty()) {
        throw files.damaged(changes.get(0));
      }
    }
    contents.digests().keySet().stream()
        .filter(name -> name.matches("manifest-[0-9]+\\.json"))
        .forEach(this::intactManifest);
  }

  public Manifest manifest() {
    return manifest;
  }

  /** Of the updates and the manifest, where a replay can tell more about what has changed. */
  public List<String> changes() {
    List<String> found = new ArrayList<>(updates.changes(contents));
    if (!contents.lists(ArchiveFiles.MANIFEST, ArchiveFiles.digest(manifest))) {
      found.add(ArchiveFiles.MANIFEST + " has changed");
    }
    return found;
  }

  @Override
  public TopicIds topicIds() {
    return contents.topicIds();
  }

  @Override
  public UpdateLog updates() {
    return updates;
  }

  @Override
  public ResultLog results() {
    return inputs;
  }

  @Override
  public Manifest earlierManifest(long round) {
    return intactManifest(ArchiveFiles.earlierManifest(round));
  }

  @Override
  public void scanResults(long sinceMs, Consumer<LogRecord> reader) {
    result.forEach(reader);
    state.forEach(reader);
  }

  private Manifest intactManifest(String name) {
    try {
      Manifest earlier = files.manifest(name);
      if (!contents.lists(name, ArchiveFiles.digest(earlier))) {
        throw files.damaged(name + " has changed");
      }
      return earlier;
    } catch (IOException e) {
      throw files.unreadable(e);
    }
  }
}

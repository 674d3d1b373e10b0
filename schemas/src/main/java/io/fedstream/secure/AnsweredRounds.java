package io.fedstream.secure;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * What a site has agreed to mask for in each round, so that it never joins a second sum of one
 * round. A note is a folder, {@code answered/<site and task>/<round>/<digest>}, since making one
 * cannot be torn. It does not depend on the policy, or else an edit of that would clear it.
 */
record AnsweredRounds(Path folder) {
  static AnsweredRounds of(Path stateFolder, String task, String publicKey) {
    return new AnsweredRounds(
        stateFolder
            .toAbsolutePath()
            .resolve("answered")
            .resolve(Sha256.of(Digests.netstrings(List.of(task, publicKey)))));
  }

  /** Returns once the note is on disk. Throws if the round has another. */
  void note(long round, String start, String offers, String base) {
    Path ofRound = folder.resolve(Long.toString(round));
    Path note = ofRound.resolve(Sha256.of(Digests.netstrings(List.of(start, offers, base))));
    try {
      requireAlone(note, ofRound, round);
      SyncedFiles.createFolder(note);
      requireAlone(note, ofRound, round); // Another process may have raced this one.
    } catch (IOException e) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "nothing is sent, since the site cannot note the round in "
              + Text.quote(folder.toString())
              + ": name a folder that it may write in FEDSTREAM_STATE_DIR",
          e);
    }
  }

  private static void requireAlone(Path note, Path ofRound, long round) throws IOException {
    if (!Files.isDirectory(ofRound)) {
      return;
    }
    try (Stream<Path> notes = Files.list(ofRound)) {
      if (notes.anyMatch(other -> Files.isDirectory(other) && !other.equals(note))) {
        throw new FedstreamException(
            Code.FAILED_PRECONDITION,
            "this site has already answered another Start, base or set of offers in round "
                + round
                + ", as "
                + Text.quote(ofRound.toString())
                + " shows, so nothing is sent: start a later round");
      }
    }
  }
}

package io.fedstream.audit;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Supplier;

/**
 * The files of an archive, and the sentences for what is wrong with them.
 *
 * <pre>
 * archive.json          version, topic ids, and a digest of each other part
 * manifest.json         the round's manifest
 * manifest-N.json       those of the earlier rounds that it takes something over from
 * updates.jsonl, .bin   the task's updates and markers, as {@link RecordLine} has them
 * inputs.jsonl, .bin    the base and the previous optimiser state
 * result.jsonl, .bin    the published result
 * state.jsonl, .bin     the published optimiser state
 * </pre>
 */
record ArchiveFiles(Path folder) {
  static final String CONTENTS = "archive.json";
  static final String MANIFEST = "manifest.json";
  static final String UPDATES = "updates";
  static final String INPUTS = "inputs";
  static final String RESULT = "result";
  static final String STATE = "state";
  static final String LINES = ".jsonl";
  static final String VALUES = ".bin";

  private static final long MAX_JSON_BYTES = 1 << 30;

  static String earlierManifest(long round) {
    return "manifest-" + round + ".json";
  }

  /** Over the message and not its JSON, so that spaces and key order make no difference. */
  static String digest(Manifest manifest) {
    return Sha256.of(manifest);
  }

  static JsonElement field(JsonObject object, String name) {
    if (!object.has(name)) {
      throw new JsonParseException("no " + name);
    }
    return object.get(name);
  }

  /** A named pipe in its place would block the reader. */
  Path existing(String name) {
    Path file = folder.resolve(name);
    if (!Files.isRegularFile(file)) {
      throw damaged(name + " is missing");
    }
    return file;
  }

  Path json(String name) throws IOException {
    Path file = existing(name);
    if (Files.size(file) > MAX_JSON_BYTES) {
      throw damaged(name + " is over the limit of " + MAX_JSON_BYTES + " bytes");
    }
    return file;
  }

  String text(String name) throws IOException {
    return new String(Files.readAllBytes(json(name)), UTF_8);
  }

  Manifest manifest(String name) throws IOException {
    byte[] json = Files.readAllBytes(json(name));
    try {
      return Encoding.JSON.decodeStrictly(json, Manifest.newBuilder()).build();
    } catch (FedstreamException e) {
      throw damaged(name + " is " + e.getMessage().replaceAll("[\\w.]+Exception: ", ""));
    }
  }

  /** Gson has an exception for each way in which JSON can be of the wrong shape. */
  <T> T parse(String where, Supplier<T> parser) {
    try {
      return parser.get();
    } catch (JsonParseException
        | IllegalStateException
        | IllegalArgumentException
        | UnsupportedOperationException e) {
      throw damaged(where + " is malformed");
    }
  }

  FedstreamException damaged(String how) {
    return new FedstreamException(Code.DATA_LOSS, this + " is damaged: " + how);
  }

  FedstreamException unreadable(IOException cause) {
    return new FedstreamException(
        Code.UNAVAILABLE, "could not read " + this + ": " + reason(cause), cause);
  }

  static String reason(IOException cause) {
    String message = Text.printable(String.valueOf(cause.getMessage()));
    return cause instanceof AccessDeniedException ? "no permission for " + message : message;
  }

  @Override
  public String toString() {
    return "the archive " + Text.quote(folder.toString());
  }
}

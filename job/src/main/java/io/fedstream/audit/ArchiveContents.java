package io.fedstream.audit;

import static io.fedstream.audit.ArchiveFiles.CONTENTS;
import static io.fedstream.audit.ArchiveFiles.field;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.FedstreamException;
import io.fedstream.audit.RoundSource.TopicIds;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Map;
import java.util.TreeMap;

/** An archive's table of contents. {@code digests} is by the name of a JSON file. */
record ArchiveContents(TopicIds topicIds, Map<String, String> digests) {
  private static final int VERSION = 1;

  static ArchiveContents read(ArchiveFiles files) throws IOException {
    if (!Files.exists(files.folder().resolve(CONTENTS))) {
      throw new FedstreamException(
          Code.NOT_FOUND,
          files + (Files.exists(files.folder()) ? " has no " + CONTENTS : " does not exist"));
    }
    String text = files.text(CONTENTS);
    return files.parse(CONTENTS, () -> of(JsonParser.parseString(text).getAsJsonObject(), files));
  }

  private static ArchiveContents of(JsonObject json, ArchiveFiles files) {
    long version = field(json, "version").getAsLong();
    if (version != VERSION) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          files + " has format version " + version + ", and this release reads " + VERSION);
    }
    Map<String, String> digests = new TreeMap<>();
    field(json, "digests")
        .getAsJsonObject()
        .asMap()
        .forEach((name, digest) -> digests.put(name, digest.getAsString()));
    return new ArchiveContents(
        new TopicIds(
            field(json, "updatesTopicId").getAsString(),
            field(json, "commandsTopicId").getAsString()),
        digests);
  }

  JsonObject toJson() {
    JsonObject byName = new JsonObject();
    digests.forEach(byName::addProperty);
    JsonObject json = new JsonObject();
    json.addProperty("version", VERSION);
    json.addProperty("updatesTopicId", topicIds.updates());
    json.addProperty("commandsTopicId", topicIds.commands());
    json.add("digests", byName);
    return json;
  }

  boolean lists(String name, String digest) {
    return digest.equals(digests.get(name));
  }
}

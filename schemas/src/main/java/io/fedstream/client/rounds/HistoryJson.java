package io.fedstream.client.rounds;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonDeserializer;
import com.google.gson.stream.JsonReader;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Site;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.commons.io.function.Uncheck;
import org.jspecify.annotations.Nullable;

/** A history as one JSON list, which is written and read an entry at a time. */
public final class HistoryJson {
  /**
   * Jackson, since printing the numbers is most of the work, and it has a quicker way than Java 17.
   */
  private static final JsonFactory WRITERS =
      JsonFactory.builder().enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER).build();

  private final JsonGenerator json;

  private HistoryJson(JsonGenerator json) {
    this.json = json;
  }

  /**
   * Writes what {@code entries} gives. If that fails the list has no end, so that no reader takes
   * it for whole. The stream stays open.
   */
  public static void write(Consumer<Consumer<HistoryEntry>> entries, OutputStream out)
      throws IOException {
    JsonGenerator json = WRITERS.createGenerator(out);
    HistoryJson writer = new HistoryJson(json);
    json.writeStartArray();
    try {
      entries.accept(entry -> Uncheck.run(() -> writer.entry(entry)));
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
    json.writeEndArray();
    json.flush();
  }

  /** Throws an IOException if the list is cut short. */
  public static void read(InputStream in, Consumer<HistoryEntry> action) throws IOException {
    JsonDeserializer<Instant> times = (time, type, context) -> Instant.parse(time.getAsString());
    var entries =
        new GsonBuilder()
            .registerTypeAdapter(Instant.class, times)
            .create()
            .getAdapter(HistoryEntry.class);
    JsonReader json = new JsonReader(new InputStreamReader(in, UTF_8));
    json.beginArray();
    while (json.hasNext()) {
      action.accept(entries.read(json));
    }
    json.endArray();
  }

  private void entry(HistoryEntry entry) throws IOException {
    json.writeStartObject();
    json.writeNumberField("round", entry.round());
    json.writeStringField("code", entry.code().name());
    json.writeNumberField("members", entry.members());
    numbers("metrics", entry.metrics());
    numbers("scores", entry.scores());
    json.writeBooleanField("best", entry.best());
    json.writeBooleanField("trains", entry.trains());
    json.writeNumberField("scorers", entry.scorers());
    json.writeStringField("closedAt", entry.closedAt().toString());
    field("epsilon", entry.epsilon());
    Map<String, Site> sites = entry.sites();
    if (sites != null) {
      json.writeStringField("message", entry.message());
      json.writeObjectFieldStart("sites");
      for (var site : sites.entrySet()) {
        site(site.getKey(), site.getValue());
      }
      json.writeEndObject();
    }
    json.writeEndObject();
  }

  private void site(String client, Site site) throws IOException {
    json.writeObjectFieldStart(client);
    field("weight", site.weight());
    field("norm", site.norm());
    numbers("metrics", site.metrics());
    field("scoreWeight", site.scoreWeight());
    numbers("scores", site.scores());
    json.writeEndObject();
  }

  private void numbers(String name, Map<String, Object> numbers) throws IOException {
    json.writeObjectFieldStart(name);
    for (var number : numbers.entrySet()) {
      field(number.getKey(), number.getValue());
    }
    json.writeEndObject();
  }

  private void field(String name, @Nullable Object value) throws IOException {
    json.writeFieldName(name);
    value(value);
  }

  /** JSON has no infinity, which the norm of a huge change can be. */
  private void value(@Nullable Object value) throws IOException {
    if (value instanceof List<?> list) {
      json.writeStartArray();
      for (Object element : list) {
        value(element);
      }
      json.writeEndArray();
    } else if (value instanceof Double number && !number.isNaN()) {
      json.writeNumber(Math.max(-Double.MAX_VALUE, Math.min(number, Double.MAX_VALUE)));
    } else {
      json.writeNull();
    }
  }
}

package io.fedstream.client.rounds;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.rounds.ManifestSummary.Contribution;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Reads a summary from a manifest in protobuf's JSON, without building its messages. */
final class JsonManifests {
  /** Jackson, since it passes over UTF-8 without making characters of it. */
  private static final JsonFactory PARSERS =
      JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();

  private final JsonParser in;
  private final ManifestSummary summary = new ManifestSummary();
  private String field = "";

  private JsonManifests(JsonParser in) {
    this.in = in;
  }

  static ManifestSummary read(byte[] manifest, Detail detail) throws IOException {
    try (JsonParser in = PARSERS.createParser(manifest)) {
      if (in.nextToken() != JsonToken.START_OBJECT) {
        throw new IOException("a manifest is an object");
      }
      return new JsonManifests(in).manifest(detail);
    }
  }

  private ManifestSummary manifest(Detail detail) throws IOException {
    while (next()) {
      switch (field) {
        case "code" -> summary.code = Code.valueOf(in.getText());
        case "start" -> start();
        case "closedAtMs" -> summary.closedAtMs = wholeNumber();
        case "metrics" -> summary.metrics = numbers();
        case "privacy" -> privacy();
        case "scores" -> scores();
        case "study" -> study();
        case "members" -> summary.memberCount = contributions(summary.members, detail);
        case "scorers" -> contributions(summary.scorers, detail);
        case "message" -> summary.message = detail == Detail.SITES ? in.getText() : "";
        default -> in.skipChildren();
      }
    }
    return summary;
  }

  private void start() throws IOException {
    while (seek("resolved")) {
      while (seek("scoresOnly")) {
        summary.trains = !in.getBooleanValue();
      }
    }
  }

  private void privacy() throws IOException {
    summary.epsilon = 0.0;
    while (seek("epsilon")) {
      summary.epsilon = in.getValueAsDouble();
    }
  }

  private void scores() throws IOException {
    while (next()) {
      switch (field) {
        case "round" -> summary.scoredRound = wholeNumber();
        case "means" -> summary.scores = numbers();
        case "count" -> summary.scorerCount = wholeNumber();
        default -> in.skipChildren();
      }
    }
  }

  private void study() throws IOException {
    summary.hasStudy = true;
    while (seek("bestRound")) {
      summary.bestRound = wholeNumber();
    }
  }

  /** Returns how many there are. */
  private long contributions(List<Contribution> kept, Detail detail) throws IOException {
    long count = 0;
    for (; in.nextToken() == JsonToken.START_OBJECT; count++) {
      if (detail == Detail.SITES) {
        kept.add(contribution());
      } else {
        in.skipChildren();
      }
    }
    return count;
  }

  private Contribution contribution() throws IOException {
    String client = "";
    double weight = 0;
    Double norm = null;
    Map<String, Object> metrics = Map.of();
    while (next()) {
      switch (field) {
        case "client" -> client = in.getText();
        case "weight" -> weight = in.getValueAsDouble();
        case "norm" -> norm = in.getValueAsDouble();
        case "metrics" -> metrics = numbers();
        default -> in.skipChildren();
      }
    }
    return new Contribution(client, weight, norm, metrics);
  }

  private Map<String, Object> numbers() throws IOException {
    Map<String, Object> numbers = new TreeMap<>();
    while (next()) {
      numbers.put(field, in.isExpectedStartArrayToken() ? list() : in.getValueAsDouble());
    }
    return Collections.unmodifiableMap(numbers);
  }

  private List<Double> list() throws IOException {
    List<Double> numbers = new ArrayList<>();
    while (in.nextToken() != JsonToken.END_ARRAY) {
      numbers.add(in.getValueAsDouble());
    }
    return Collections.unmodifiableList(numbers);
  }

  /** Protobuf writes 64-bit integers as text. */
  private long wholeNumber() throws IOException {
    return Long.parseLong(in.getText());
  }

  /** Moves to the value of the object's next field. False at the object's end. */
  private boolean next() throws IOException {
    String name = in.nextFieldName();
    if (name == null) {
      return false;
    }
    field = name;
    in.nextToken();
    return true;
  }

  /** As {@link #next}, past all other fields. */
  private boolean seek(String wanted) throws IOException {
    while (next()) {
      if (field.equals(wanted)) {
        return true;
      }
      in.skipChildren();
    }
    return false;
  }
}

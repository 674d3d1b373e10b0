package io.fedstream.client.rounds;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.ListValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import com.google.protobuf.WireFormat;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.rounds.ManifestSummary.Contribution;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.PrivacySpent;
import io.fedstream.proto.Resolved;
import io.fedstream.proto.Scores;
import io.fedstream.proto.Start;
import io.fedstream.proto.Study;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** Reads a summary from a manifest in binary protobuf, without building its messages. */
final class BinaryManifests {
  // Of any entry of a protobuf map.
  private static final int KEY = 1;
  private static final int VALUE = 2;

  private final CodedInputStream in;
  private final ManifestSummary summary = new ManifestSummary();
  private int tag;

  private BinaryManifests(byte[] manifest) {
    in = CodedInputStream.newInstance(manifest);
  }

  static ManifestSummary read(byte[] manifest, Detail detail) throws IOException {
    return new BinaryManifests(manifest).manifest(detail);
  }

  private ManifestSummary manifest(Detail detail) throws IOException {
    while (next()) {
      if (field() == Manifest.MEMBERS_FIELD_NUMBER) {
        summary.memberCount++;
      }
      switch (field()) {
        case Manifest.CODE_FIELD_NUMBER ->
            summary.code = Objects.requireNonNullElse(Code.forNumber(in.readEnum()), Code.UNKNOWN);
        case Manifest.START_FIELD_NUMBER -> start();
        case Manifest.CLOSED_AT_MS_FIELD_NUMBER -> summary.closedAtMs = in.readInt64();
        case Manifest.METRICS_FIELD_NUMBER -> summary.metrics = numbers();
        case Manifest.PRIVACY_FIELD_NUMBER ->
            summary.epsilon = PrivacySpent.parseFrom(in.readByteArray()).getEpsilon();
        case Manifest.SCORES_FIELD_NUMBER -> scores();
        case Manifest.STUDY_FIELD_NUMBER -> study();
        default -> {
          if (detail == Detail.SITES) {
            aboutSites();
          } else {
            skip();
          }
        }
      }
    }
    return summary;
  }

  private void aboutSites() throws IOException {
    switch (field()) {
      case Manifest.MESSAGE_FIELD_NUMBER -> summary.message = in.readString();
      case Manifest.MEMBERS_FIELD_NUMBER -> summary.members.add(contribution());
      case Manifest.SCORERS_FIELD_NUMBER -> summary.scorers.add(contribution());
      default -> skip();
    }
  }

  private void start() throws IOException {
    int outer = enter();
    while (seek(Start.RESOLVED_FIELD_NUMBER)) {
      int start = enter();
      while (seek(Resolved.SCORES_ONLY_FIELD_NUMBER)) {
        summary.trains = !in.readBool();
      }
      in.popLimit(start);
    }
    in.popLimit(outer);
  }

  private void scores() throws IOException {
    int outer = enter();
    while (next()) {
      switch (field()) {
        case Scores.ROUND_FIELD_NUMBER -> summary.scoredRound = in.readInt64();
        case Scores.MEANS_FIELD_NUMBER -> summary.scores = numbers();
        case Scores.COUNT_FIELD_NUMBER -> summary.scorerCount = in.readInt64();
        default -> skip();
      }
    }
    in.popLimit(outer);
  }

  private void study() throws IOException {
    summary.hasStudy = true;
    int outer = enter();
    while (seek(Study.BEST_ROUND_FIELD_NUMBER)) {
      summary.bestRound = in.readInt64();
    }
    in.popLimit(outer);
  }

  private Contribution contribution() throws IOException {
    String client = "";
    double weight = 0;
    Double norm = null;
    Map<String, Object> metrics = Map.of();
    int outer = enter();
    while (next()) {
      switch (field()) {
        case Member.CLIENT_FIELD_NUMBER -> client = in.readString();
        case Member.WEIGHT_FIELD_NUMBER -> weight = in.readDouble();
        case Member.NORM_FIELD_NUMBER -> norm = in.readDouble();
        case Member.METRICS_FIELD_NUMBER -> metrics = numbers();
        default -> skip();
      }
    }
    in.popLimit(outer);
    return new Contribution(client, weight, norm, metrics);
  }

  /** A Struct. */
  private Map<String, Object> numbers() throws IOException {
    Map<String, Object> numbers = new TreeMap<>();
    int outer = enter();
    while (seek(Struct.FIELDS_FIELD_NUMBER)) {
      String name = "";
      Object value = 0.0;
      int struct = enter();
      while (next()) {
        switch (field()) {
          case KEY -> name = in.readString();
          case VALUE -> value = numberOrList();
          default -> skip();
        }
      }
      in.popLimit(struct);
      numbers.put(name, value);
    }
    in.popLimit(outer);
    return Collections.unmodifiableMap(numbers);
  }

  private Object numberOrList() throws IOException {
    Object value = 0.0;
    int outer = enter();
    while (next()) {
      switch (field()) {
        case Value.NUMBER_VALUE_FIELD_NUMBER -> value = in.readDouble();
        case Value.LIST_VALUE_FIELD_NUMBER -> value = list();
        default -> skip();
      }
    }
    in.popLimit(outer);
    return value;
  }

  private List<Double> list() throws IOException {
    List<Double> numbers = new ArrayList<>();
    int outer = enter();
    while (seek(ListValue.VALUES_FIELD_NUMBER)) {
      int list = enter();
      while (seek(Value.NUMBER_VALUE_FIELD_NUMBER)) {
        numbers.add(in.readDouble());
      }
      in.popLimit(list);
    }
    in.popLimit(outer);
    return Collections.unmodifiableList(numbers);
  }

  /** Into the message that the current field holds. Returns the limit to go back to. */
  private int enter() throws IOException {
    return in.pushLimit(in.readRawVarint32());
  }

  /** False at the end of the message. */
  private boolean next() throws IOException {
    tag = in.readTag();
    return tag != 0;
  }

  /** As {@link #next}, past all other fields. */
  private boolean seek(int wanted) throws IOException {
    while (next() && field() != wanted) {
      skip();
    }
    return tag != 0;
  }

  private int field() {
    return WireFormat.getTagFieldNumber(tag);
  }

  private void skip() throws IOException {
    in.skipField(tag);
  }
}

package io.fedstream.round.harness;

import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Note;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;

/**
 * What is in flight. It keeps order only from one key to another, and from an operator to one
 * partition, which is the least that Flink and Kafka promise.
 */
final class Channels {
  private final Map<String, Deque<Note>> notes = new LinkedHashMap<>();
  private final Map<String, Deque<OutRecord>> records = new LinkedHashMap<>();

  Channels copy() {
    Channels copy = new Channels();
    notes.forEach((name, queue) -> copy.notes.put(name, new ArrayDeque<>(queue)));
    records.forEach((name, queue) -> copy.records.put(name, new ArrayDeque<>(queue)));
    return copy;
  }

  boolean isEmpty() {
    return notes.isEmpty() && records.isEmpty();
  }

  void send(String sender, Note note) {
    Pipeline.checkSize("a note of kind", note.getKindCase(), note.getSerializedSize());
    String name = sender + " > " + lowerCase(Stage.of(note)) + " " + Stage.key(note);
    notes.computeIfAbsent(name, unused -> new ArrayDeque<>()).add(note);
  }

  void write(String sender, OutRecord record) {
    int partition = record.partition() == null ? 0 : record.partition();
    String name = sender + " > topic " + lowerCase(record.topic()) + " " + partition;
    records.computeIfAbsent(name, unused -> new ArrayDeque<>()).add(record);
  }

  void addSteps(List<Step> steps, Consumer<Note> receiver, Consumer<OutRecord> broker) {
    addSteps(steps, records, broker);
    addSteps(steps, notes, receiver);
  }

  private static <T> void addSteps(List<Step> steps, Map<String, Deque<T>> all, Consumer<T> to) {
    all.forEach(
        (name, queue) ->
            steps.add(
                new Step(
                    name,
                    () -> {
                      T head = queue.remove();
                      if (queue.isEmpty()) {
                        all.remove(name);
                      }
                      to.accept(head);
                    })));
  }

  static String lowerCase(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }
}

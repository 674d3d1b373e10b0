package io.fedstream.round.sequencer;

import com.google.protobuf.Descriptors.FieldDescriptor;
import io.fedstream.proto.Start;
import io.fedstream.round.proto.TaskHistory;
import io.fedstream.wire.Sha256;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** Tells whether a Start repeats an earlier one and, if not, in which fields it differs. */
record StartDigests(String whole, Map<Integer, Integer> byField) {
  private static final int HEX_DIGITS = 8;

  /**
   * Of the Start as it was given, unpacked, since what it inherits may have changed by the repeat.
   */
  static StartDigests of(Start given) {
    Start start = plain(given);
    Map<Integer, Integer> byField = new TreeMap<>();
    start
        .getAllFields()
        .forEach(
            (field, value) ->
                byField.put(
                    field.getNumber(),
                    HexFormat.fromHexDigits(
                        Sha256.of(Start.newBuilder().setField(field, value).build()),
                        0,
                        HEX_DIGITS)));
    return new StartDigests(Sha256.of(start), byField);
  }

  static String whole(Start start) {
    return Sha256.of(plain(start));
  }

  /** A coordinator that has restarted may send the Start that it finds in the tasks topic. */
  boolean repeats(TaskHistory.RoundOrBuilder round) {
    return whole.equals(round.getStartSha256()) || whole.equals(round.getResolvedSha256());
  }

  private static Start plain(Start start) {
    return start.toBuilder().clearResolved().build();
  }

  /** The fields' names in JSON. */
  List<String> differingFrom(Map<Integer, Integer> other) {
    return Start.getDescriptor().getFields().stream()
        .filter(
            field -> !Objects.equals(byField.get(field.getNumber()), other.get(field.getNumber())))
        .map(FieldDescriptor::getJsonName)
        .toList();
  }
}

package io.fedstream.trace;

import io.fedstream.trace.proto.Feature;
import io.fedstream.trace.proto.FeatureList;
import io.fedstream.trace.proto.FeatureLists;
import io.fedstream.trace.proto.SequenceExample;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.LongStream;

/** Gathers steps into a SequenceExample, with one list for each feature. */
final class Steps {
  // Most features are small counts. Sharing them saves building and measuring each anew.
  private static final int MIN_SHARED = -128;
  private static final int MAX_SHARED = 1023;
  private static final Feature[] SHARED =
      LongStream.rangeClosed(MIN_SHARED, MAX_SHARED).mapToObj(Steps::build).toArray(Feature[]::new);

  private final Map<String, FeatureList.Builder> lists = new HashMap<>();

  static Feature integer(long value) {
    return value >= MIN_SHARED && value <= MAX_SHARED
        ? SHARED[(int) value - MIN_SHARED]
        : build(value);
  }

  private static Feature build(long value) {
    return Feature.newBuilder().setIntegers(Feature.Integers.newBuilder().addValues(value)).build();
  }

  void add(Map<String, Feature> step) {
    step.forEach(this::add);
  }

  void add(String name, Feature value) {
    lists.computeIfAbsent(name, unused -> FeatureList.newBuilder()).addSteps(value);
  }

  SequenceExample toExample() {
    FeatureLists.Builder all = FeatureLists.newBuilder();
    lists.forEach((name, list) -> all.putByName(name, list.build()));
    return SequenceExample.newBuilder().setFeatureLists(all).build();
  }
}

package io.fedstream.cli.round;

import com.google.gson.JsonPrimitive;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import io.fedstream.wire.WrittenJson;

/** Reads {@code --rule}: a rule's JSON, or its name without quotes. */
public final class Rules {
  private Rules() {}

  public static Rule parse(String text) {
    boolean isJson = text.contains("{") || text.contains("\"");
    String json = isJson ? text : new JsonPrimitive(text).toString();
    return WrittenJson.readField(json, Start.newBuilder(), Start.RULE_FIELD_NUMBER).getRule();
  }
}

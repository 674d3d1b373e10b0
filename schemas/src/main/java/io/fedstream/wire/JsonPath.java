package io.fedstream.wire;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import org.jspecify.annotations.Nullable;

/** Where a value stands, as in {@code roster[2].publicKey}. It is spelled out only for an error. */
record JsonPath(@Nullable JsonPath parent, @Nullable String key, int index) {
  static final JsonPath ROOT = new JsonPath(null, null, 0);

  JsonPath child(String name) {
    return new JsonPath(this, name, 0);
  }

  JsonPath element(int position) {
    return new JsonPath(this, null, position);
  }

  /** {@code fault} goes on from the path, as in "is given twice". */
  FedstreamException invalid(String fault) {
    return FedstreamException.invalid(this + " " + fault);
  }

  @Override
  public String toString() {
    return parent == null ? "the text" : Text.quote(spell());
  }

  private String spell() {
    if (parent == null) {
      return "";
    }
    String before = parent.spell();
    return key == null ? before + "[" + index + "]" : before.isEmpty() ? key : before + "." + key;
  }
}

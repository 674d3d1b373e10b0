package io.fedstream.flower;

import io.fedstream.tensor.Bytes;
import java.util.Map;

/** A Flower app bundle. As in Flower's decoder, the hash is not checked against the content. */
public record Fab(String hash, Bytes content, Map<String, String> verifications) {
  public Fab {
    verifications = Ordered.copyOf(verifications);
  }
}

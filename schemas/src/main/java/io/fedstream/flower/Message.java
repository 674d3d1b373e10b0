package io.fedstream.flower;

import java.util.Optional;

/** An instruction or a reply, with either content or an error. */
public record Message(Metadata metadata, Body body) {
  public sealed interface Body permits RecordDict, Failure {}

  /** Flower's Error. An empty reason is none. */
  public record Failure(long code, String reason) implements Body {}

  public Optional<RecordDict> content() {
    return body instanceof RecordDict content ? Optional.of(content) : Optional.empty();
  }

  public Optional<Failure> error() {
    return body instanceof Failure error ? Optional.of(error) : Optional.empty();
  }
}

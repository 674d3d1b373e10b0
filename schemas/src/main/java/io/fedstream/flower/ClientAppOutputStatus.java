package io.fedstream.flower;

/** How a ClientApp's process went. Flower has this up to 1.19. */
public record ClientAppOutputStatus(Code code, String message) {
  /** In the order of Flower's numbers. */
  public enum Code {
    SUCCESS,
    DEADLINE_EXCEEDED,
    UNKNOWN_ERROR
  }
}

package io.fedstream.flower;

/** How a client's call went. */
public record Status(Code code, String message) {
  /** In the order of Flower's numbers. Later releases may add more. */
  public enum Code {
    OK,
    GET_PROPERTIES_NOT_IMPLEMENTED,
    GET_PARAMETERS_NOT_IMPLEMENTED,
    FIT_NOT_IMPLEMENTED,
    EVALUATE_NOT_IMPLEMENTED
  }
}

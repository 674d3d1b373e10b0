package io.fedstream.gateway.access;

import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/** What a token may do in its task. */
public enum Role {
  SITE,
  VIEWER,
  COORDINATOR,
  HOLDER;

  /** Empty for a role of a later release. */
  public static Optional<Role> named(String name) {
    return Stream.of(values()).filter(role -> role.toString().equals(name)).findFirst();
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}

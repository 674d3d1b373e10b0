package io.fedstream.cli;

import io.fedstream.Text;
import io.fedstream.wire.WrittenDuration;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import picocli.CommandLine.TypeConversionException;

/** Reads an option's time, rounded up to milliseconds so that a short one does not become none. */
final class Durations {
  private Durations() {}

  static Duration parse(String text) {
    return WrittenDuration.parse(text)
        .map(time -> time.plusNanos(999_999).truncatedTo(ChronoUnit.MILLIS))
        .orElseThrow(
            () ->
                new TypeConversionException(
                    Text.quote(text) + " is not " + WrittenDuration.EXPECTED));
  }
}

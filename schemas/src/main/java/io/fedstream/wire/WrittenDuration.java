package io.fedstream.wire;

import com.google.protobuf.util.Durations;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads {@code 30}, {@code 1.5s}, {@code 500ms}, {@code 10m}, {@code 2h} and {@code 1d}. */
public final class WrittenDuration {
  public static final String EXPECTED = "a time such as 30s, 10m or 2h";

  private static final Pattern FORM = Pattern.compile("(\\d{1,12}(?:\\.\\d{1,30})?) *+([a-z]*+)");
  private static final Map<String, Long> MILLISECONDS =
      Map.ofEntries(
          Map.entry("ms", 1L),
          Map.entry("", 1_000L),
          Map.entry("s", 1_000L),
          Map.entry("m", 60_000L),
          Map.entry("min", 60_000L),
          Map.entry("h", 3_600_000L),
          Map.entry("d", 86_400_000L));

  private WrittenDuration() {}

  /** Empty for other text, and beyond the 10,000 years that a protobuf Duration holds. */
  public static Optional<Duration> parse(String text) {
    Matcher matcher = FORM.matcher(text.strip().toLowerCase(Locale.ROOT));
    Long unit = matcher.matches() ? MILLISECONDS.get(matcher.group(2)) : null;
    if (unit == null) {
      return Optional.empty();
    }
    BigDecimal seconds =
        new BigDecimal(matcher.group(1))
            .multiply(BigDecimal.valueOf(unit, 3))
            .setScale(9, RoundingMode.DOWN);
    if (seconds.longValue() > Durations.MAX_VALUE.getSeconds()) {
      return Optional.empty();
    }
    long nanos = seconds.remainder(BigDecimal.ONE).movePointRight(9).longValue();
    return Optional.of(Duration.ofSeconds(seconds.longValue(), nanos));
  }

  public static com.google.protobuf.Duration toProto(Duration time) {
    return com.google.protobuf.Duration.newBuilder()
        .setSeconds(time.toSeconds())
        .setNanos(time.toNanosPart())
        .build();
  }
}

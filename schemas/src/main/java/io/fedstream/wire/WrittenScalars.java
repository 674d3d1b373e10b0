package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.google.protobuf.ByteString;
import com.google.protobuf.Descriptors.EnumDescriptor;
import com.google.protobuf.Descriptors.EnumValueDescriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import java.math.BigDecimal;
import java.util.Base64;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/** Turns the text of a JSON string, number or boolean into a field's value, without changing it. */
final class WrittenScalars {
  // The bounds keep BigDecimal's work small.
  private static final Pattern DECIMAL =
      Pattern.compile("[+-]?(?:\\d{1,100}(?:\\.\\d{0,100})?|\\.\\d{1,100})(?:[eE][+-]?\\d{1,4})?");
  private static final Pattern WHOLE = Pattern.compile("-?\\d++");
  private static final Set<String> NOT_FINITE = Set.of("NaN", "Infinity", "-Infinity");

  /** A double keeps any decimal of this many digits. */
  private static final int SAFE_DIGITS = 15;

  private WrittenScalars() {}

  /** Empty unless the text is what {@link #expected} describes. */
  static Optional<?> parse(FieldDescriptor field, String text) {
    return switch (field.getType()) {
      case STRING -> Optional.of(text).filter(WrittenScalars::isUnicode);
      case BOOL -> bool(text.strip());
      case INT32, SINT32 -> whole(text).filter(n -> n == n.intValue()).map(Long::intValue);
      case INT64, SINT64 -> whole(text);
      case DOUBLE -> real(text.strip());
      case BYTES -> bytes(text.strip());
      case ENUM -> constant(field.getEnumType(), text);
      default -> throw new IllegalStateException(field.getFullName() + " has no written form");
    };
  }

  static String expected(FieldDescriptor field) {
    return switch (field.getJavaType()) {
      case BOOLEAN -> "true or false";
      case INT -> "a whole number of at most 32 bits";
      case LONG -> "a whole number of at most 64 bits";
      case DOUBLE -> "a number in the range of a 64-bit float";
      case BYTE_STRING -> "base64 text";
      case ENUM ->
          field.getEnumType().getValues().stream()
              .map(EnumValueDescriptor::getName)
              .collect(joining(", ", "one of ", ""));
      default -> "Unicode text";
    };
  }

  /** JSON can spell half of a surrogate pair, which UTF-8 turns into a question mark. */
  static boolean isUnicode(String text) {
    return UTF_8.newEncoder().canEncode(text);
  }

  /** The double that agrees with every digit given: there is one for 0.1, but not for 2^53 + 1. */
  static Optional<Double> faithful(String number) {
    return decimal(number).flatMap(given -> real(number).filter(d -> agrees(number, given, d)));
  }

  private static boolean agrees(String number, BigDecimal given, double nearest) {
    if (nearest == 0
        || (given.precision() <= SAFE_DIGITS && Math.abs(nearest) >= Double.MIN_NORMAL)) {
      return true;
    }
    BigDecimal lastDigit =
        WHOLE.matcher(number).matches() ? BigDecimal.ONE : given.stripTrailingZeros().ulp();
    return given.subtract(new BigDecimal(nearest)).abs().compareTo(lastDigit) < 0;
  }

  private static Optional<BigDecimal> decimal(String text) {
    return DECIMAL.matcher(text).matches() ? Optional.of(new BigDecimal(text)) : Optional.empty();
  }

  private static Optional<Long> whole(String text) {
    try {
      return decimal(text.strip()).map(BigDecimal::longValueExact);
    } catch (ArithmeticException e) {
      return Optional.empty();
    }
  }

  private static Optional<Double> real(String text) {
    if (NOT_FINITE.contains(text)) {
      return Optional.of(Double.parseDouble(text));
    }
    return decimal(text)
        .flatMap(
            given ->
                Optional.of(Double.parseDouble(text))
                    .filter(d -> Double.isFinite(d) && (d != 0 || given.signum() == 0)));
  }

  private static Optional<Boolean> bool(String text) {
    boolean isTrue = text.equalsIgnoreCase("true");
    return isTrue || text.equalsIgnoreCase("false") ? Optional.of(isTrue) : Optional.empty();
  }

  private static Optional<ByteString> bytes(String text) {
    try {
      String standard = text.replace('-', '+').replace('_', '/');
      return Optional.of(ByteString.copyFrom(Base64.getDecoder().decode(standard)));
    } catch (IllegalArgumentException e) {
      return Optional.empty();
    }
  }

  private static Optional<EnumValueDescriptor> constant(EnumDescriptor type, String text) {
    String name = WrittenNames.fold(text);
    Optional<Long> number = whole(text);
    return type.getValues().stream()
        .filter(
            constant ->
                WrittenNames.fold(constant.getName()).equals(name)
                    || number.filter(n -> n == constant.getNumber()).isPresent())
        .findFirst();
  }
}

package io.fedstream.flower;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.tensor.Bytes;
import java.math.BigInteger;
import java.util.List;

/** What a config record holds under one key. */
public sealed interface Value {
  /** A value that is not a list. */
  sealed interface Scalar extends Value {}

  /** A value that a metric record may hold: a number or a list of numbers. */
  sealed interface Metric extends Value {}

  record Real(double value) implements Scalar, Metric {}

  /** From -2^63 to 2^64 - 1. As in Flower, signed and unsigned integers are one type. */
  record Int(BigInteger value) implements Scalar, Metric {
    public Int {
      Integers.checkRange(value);
    }

    public Int(long value) {
      this(BigInteger.valueOf(value));
    }
  }

  record Bool(boolean value) implements Scalar {}

  record Text(String value) implements Scalar {}

  record Blob(Bytes value) implements Scalar {}

  record Reals(List<Double> values) implements Metric {
    public Reals {
      values = List.copyOf(values);
    }
  }

  /** One list cannot hold both a negative number and one of 2^63 or more. */
  record Ints(List<BigInteger> values) implements Metric {
    public Ints {
      values = List.copyOf(values);
      values.forEach(Integers::checkRange);
      if (values.stream().anyMatch(Integers::needsUnsigned)
          && values.stream().anyMatch(value -> value.signum() < 0)) {
        throw invalid("a Flower list cannot hold both a negative integer and one of 2^63 or more");
      }
    }
  }

  record Bools(List<Boolean> values) implements Value {
    public Bools {
      values = List.copyOf(values);
    }
  }

  record Texts(List<String> values) implements Value {
    public Texts {
      values = List.copyOf(values);
    }
  }

  record Blobs(List<Bytes> values) implements Value {
    public Blobs {
      values = List.copyOf(values);
    }
  }
}

package io.fedstream.aggregate.analytics;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.fcp.ArgSpec;
import io.fedstream.fcp.Intrinsic;
import io.fedstream.tensor.DType;

/** The columns of one sum, exact or private. */
record SumSpec(Column input, Column output) {
  static SumSpec ofExact(Intrinsic sum) {
    if (!sum.parameters().isEmpty()) {
      throw invalid(sum.uri() + " takes no parameters");
    }
    return of(sum);
  }

  static SumSpec of(Intrinsic sum) {
    checkOneToOne(sum);
    Column input = column(sum.inputs().get(0));
    Column output = column(sum.outputs().get(0));
    boolean widens =
        (input.dtype() == DType.INT32 && output.dtype() == DType.INT64)
            || (input.dtype() == DType.FLOAT32 && output.dtype() == DType.FLOAT64);
    if (input.dtype() != output.dtype() && !widens) {
      throw invalid(
          String.format(
              "a sum keeps its dtype, or widens int32 to int64 or float32 to float64, but"
                  + " %s is %s and its sum is %s",
              input.label(), input.dtype(), output.dtype()));
    }
    return new SumSpec(input, output);
  }

  /** What a sum and a quantile have in common. */
  static void checkOneToOne(Intrinsic intrinsic) {
    if (intrinsic.inputs().size() != 1
        || intrinsic.outputs().size() != 1
        || !intrinsic.inner().isEmpty()) {
      throw invalid(intrinsic.uri() + " takes one input, one output and no inner intrinsics");
    }
    Column input = Column.of(intrinsic.inputs().get(0));
    if (input.dtype() == DType.STRING) {
      throw invalid(intrinsic.uri() + " needs numbers, but " + input.label() + " is string");
    }
    if (intrinsic.outputs().get(0).name().isEmpty()) {
      throw invalid("the output for " + input.label() + " has no name");
    }
  }

  private static Column column(ArgSpec spec) {
    Column column = Column.of(spec);
    if (!spec.dimensions().isEmpty() && !spec.dimensions().equals(Column.ANY_LENGTH)) {
      throw invalid(column.label() + " must have shape [] or [-1], but has " + spec.dimensions());
    }
    return column;
  }
}

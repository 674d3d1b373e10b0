package io.fedstream.aggregate.analytics;

import io.fedstream.Text;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.fcp.ArgSpec;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.util.List;
import java.util.Map;

/** An input or output of one dimension. */
record Column(String name, DType dtype) {
  static final List<Long> ANY_LENGTH = List.of(-1L);
  static final int MAX_ROWS = 1_000_000;

  static Column of(ArgSpec spec) {
    return new Column(spec.name(), spec.dtype());
  }

  String label() {
    return "tensor " + Text.quote(name);
  }

  /** Throws {@link UnfitColumns} unless the client has sent this column. */
  Tensor in(Map<String, Tensor> columns) {
    Tensor found = columns.get(name);
    if (found == null) {
      throw new UnfitColumns(Cause.MISSING_TENSOR, Code.NOT_FOUND, label() + " is missing");
    }
    if (found.dtype() != dtype) {
      throw unfit(Cause.WRONG_DTYPE, "is " + found.dtype() + ", but the round takes " + dtype);
    }
    if (found.shape().rank() != 1) {
      throw unfit(
          Cause.WRONG_SHAPE, "has shape " + found.shape() + ", but a column has one dimension");
    }
    if (found.shape().elements() > MAX_ROWS) {
      throw UnfitColumns.overLimit(
          label() + " has " + found.shape().elements() + " rows, and the limit is " + MAX_ROWS);
    }
    return found;
  }

  void checkFinite(Map<String, Tensor> columns) {
    Tensor values = in(columns);
    long row = Finite.firstViolation(dtype, values.content());
    if (row >= 0) {
      throw unfit(Cause.NOT_FINITE, "holds " + values.doubleAt(row) + " at element " + row);
    }
  }

  UnfitColumns unfit(Cause cause, String clause) {
    return new UnfitColumns(cause, Code.INVALID_ARGUMENT, label() + " " + clause);
  }
}

package io.fedstream.cluster;

import com.google.common.base.Throwables;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.SerializedThrowable;
import org.apache.kafka.common.errors.RetriableException;

/** Puts a failure of Kafka or Flink into one sentence. */
final class Causes {
  private Causes() {}

  /** Whether it may pass by itself, once the broker is back. */
  static boolean isBrokerAway(Throwable failure) {
    Throwable original = SerializedThrowable.get(failure, Causes.class.getClassLoader());
    return ExceptionUtils.findThrowable(original, RetriableException.class).isPresent();
  }

  /** {@code what} reads as in "Flink did not start". */
  static FedstreamException explain(String what, Throwable failure) {
    Throwable root = Throwables.getRootCause(failure);
    // Flink's copy of an exception has the original's class in its message already.
    String text = root instanceof SerializedThrowable ? root.getMessage() : root.toString();
    String cause =
        String.valueOf(text)
            .lines()
            .findFirst()
            .orElse("")
            .replace(FedstreamException.class.getName() + ": ", "");
    return new FedstreamException(Code.INTERNAL, what + ": " + Text.printable(cause), failure);
  }
}

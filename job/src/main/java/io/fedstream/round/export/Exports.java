package io.fedstream.round.export;

import io.fedstream.proto.Code;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Tensor;
import java.util.Map;
import java.util.Optional;

/** Where results are exported. It lies outside the log, so no result may depend on it. */
public interface Exports {
  /** For a job without an export root, and for a replay. */
  Exports NONE =
      new Exports() {
        @Override
        public Optional<String> objection(Start start) {
          return Optional.empty();
        }

        @Override
        public ExportOutcome export(
            String task, long round, Start start, Map<String, Tensor> result) {
          return ExportOutcome.newBuilder()
              .setCode(Code.FAILED_PRECONDITION)
              .setMessage("the job was submitted without --export-root")
              .build();
        }
      };

  /** Why the round's template does not suit it. */
  Optional<String> objection(Start start);

  /** Harmless to repeat. It throws nothing for a failure of the file system. */
  ExportOutcome export(String task, long round, Start start, Map<String, Tensor> result);
}

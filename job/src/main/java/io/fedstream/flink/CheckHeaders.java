package io.fedstream.flink;

import io.fedstream.kafka.Deployment;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.RecordParser;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;

/** Runs the {@link RecordParser} before the stream is keyed. */
@SuppressWarnings("NullAway.Init") // Flink calls open before anything else.
final class CheckHeaders extends RichMapFunction<LogRecord, LaneInput> {
  private static final long serialVersionUID = 1L;

  private final Deployment deployment;
  private transient RecordParser parser;

  CheckHeaders(Deployment deployment) {
    this.deployment = deployment;
  }

  @Override
  public void open(OpenContext unused) {
    parser = deployment.parser();
  }

  @Override
  public LaneInput map(LogRecord record) {
    return parser.parse(record);
  }
}

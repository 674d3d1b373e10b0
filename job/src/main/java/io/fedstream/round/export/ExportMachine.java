package io.fedstream.round.export;

import static java.util.Objects.requireNonNull;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Abort;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Position;
import io.fedstream.proto.ResultSummary;
import io.fedstream.round.machine.ChunkedFile;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.OutputLog;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.prepare.StoredModel;
import io.fedstream.round.proto.ExportOrder;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.Renewal;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Topic;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Does for one task what may be slow or fail, and decides no result: it checks templates, writes
 * exports and tries failed ones again, and renews the newest files before retention deletes them.
 */
public final class ExportMachine implements Machine<Note> {
  public static final long FIRST_PAUSE_MS = 1_000;

  private static final long LONGEST_PAUSE_MS = 3_600_000;

  /** With pauses that double, these take about a day. */
  private static final int MAX_FAILURES = 36;

  private static final int MAX_PENDING = 100;

  private final StateStore.Table<ExportOrder> pending;
  private final Exports exports;
  private final ResultLog results;
  private final OutputLog log;
  private final Reports reports;
  private final Feedback feedback;
  private final Outbox out;

  /** Publish asks at each checkpoint, and the search for a lost file reads the whole topic. */
  private final Set<Position> renewed = new HashSet<>();

  public ExportMachine(
      StateStore state,
      Outbox out,
      Exports exports,
      ResultLog results,
      OutputLog log,
      Reports reports,
      Feedback feedback) {
    this.pending = state.table("pending-exports", ExportOrder.getDefaultInstance());
    this.exports = exports;
    this.results = results;
    this.log = log;
    this.reports = reports;
    this.feedback = feedback;
    this.out = out;
  }

  @Override
  public void handle(Note note) {
    switch (note.getKindCase()) {
      case EXPORT -> attempt(note.getExport());
      case TEMPLATE_CHECK ->
          exports
              .objection(note.getTemplateCheck())
              .ifPresentOrElse(
                  why -> abort(note, why),
                  () ->
                      log.write(feedback.record(note.toBuilder().setTemplateSuits(true).build())));
      case RENEWAL -> renew(note);
      case CANCEL_EXPORTS ->
          oldestFirst().stream()
              .filter(order -> order.getRound() <= note.getRound())
              .forEach(this::forget);
      default -> throw new IllegalStateException("the exporter got " + note.getKindCase());
    }
  }

  @Override
  public void wake(long timeMs) {
    oldestFirst().stream().filter(order -> order.getDueMs() <= timeMs).forEach(this::attempt);
  }

  private void attempt(ExportOrder order) {
    ExportOutcome outcome = export(order);
    if (outcome.getCode() == Code.OK || order.getFailures() == 0) {
      log.write(
          reports.event(
              Event.newBuilder()
                  .setTask(order.getTask())
                  .setRound(order.getRound())
                  .setType(
                      outcome.getCode() == Code.OK ? EventTypes.EXPORTED : EventTypes.EXPORT_FAILED)
                  .setCode(outcome.getCode())
                  .setMessage(outcome.getMessage())
                  .setExport(outcome)
                  .build()));
      log.write(
          feedback.record(
              Stage.note(order.getTask(), order.getRound()).setExported(outcome).build()));
    }
    if (outcome.getCode() == Code.OK
        || outcome.getCode() == Code.DATA_LOSS
        || order.getFailures() == MAX_FAILURES) {
      forget(order);
      return;
    }
    long dueMs = out.nowMs() + Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS << order.getFailures());
    pending.put(
        Long.toString(order.getRound()),
        order.toBuilder().setFailures(order.getFailures() + 1).setDueMs(dueMs).build());
    out.wakeAt(dueMs);
    List<ExportOrder> all = oldestFirst();
    all.subList(0, Math.max(0, all.size() - MAX_PENDING)).forEach(this::forget);
  }

  private ExportOutcome export(ExportOrder order) {
    try {
      Bytes file =
          StoredModel.find(results, order.getSha256(), order.getPosition())
              .orElseThrow(() -> new StoredModel.Lost("the result"));
      RoundSpec spec = RoundSpec.of(order.getStart());
      Map<String, Tensor> stored = spec.outputFormat().read(file);
      // Some formats sort their tensors, and a template may be matched by position. npy has no
      // name.
      Map<String, Tensor> result = new LinkedHashMap<>();
      for (TensorSpec tensor : spec.results()) {
        Tensor found =
            stored.size() == 1 ? stored.values().iterator().next() : stored.get(tensor.name());
        if (found == null) {
          throw new FedstreamException(
              Code.DATA_LOSS, "the result's file lacks tensor " + Text.quote(tensor.name()));
        }
        result.put(tensor.name(), found);
      }
      return exports.export(order.getTask(), order.getRound(), order.getStart(), result);
    } catch (FedstreamException e) {
      return ExportOutcome.newBuilder()
          .setCode(e.code())
          .setMessage(Text.printable(e.getMessage()))
          .build();
    }
  }

  /** The cause lies outside the log, so it takes effect through a command. */
  private void abort(Note opened, String why) {
    Abort.Builder abort =
        Abort.newBuilder()
            .setCode(Code.FAILED_PRECONDITION)
            .setMessage("the export's template does not suit the round: " + why);
    log.write(
        Reports.command(
            opened.getTask(), opened.getRound(), "template", Command.newBuilder().setAbort(abort)));
  }

  private void renew(Note note) {
    Renewal renewal = note.getRenewal();
    ResultSummary summary = renewal.getFile().getResult();
    Position position = renewal.getFile().getResultPosition();
    Optional<Bytes> file =
        renewed.add(position)
            ? StoredModel.find(results, summary.getSha256(), position)
            : Optional.empty();
    try {
      if (file.isPresent()) {
        new ChunkedFile(file.get()::writeTo)
            .appendResult(
                log, note.getTask(), note.getRound(), renewal.getType(), summary.getFormat());
        Position copy = requireNonNull(log.flush().get(Topic.RESULTS));
        log.write(
            feedback.record(
                note.toBuilder().setRenewed(renewal.toBuilder().setCopy(copy)).build()));
      }
    } catch (StoredModel.Lost e) {
      log.flush(); // Retention was quicker. A round that needs the file will say so.
    }
  }

  private List<ExportOrder> oldestFirst() {
    return pending.values().sorted(Comparator.comparingLong(ExportOrder::getRound)).toList();
  }

  private void forget(ExportOrder order) {
    pending.remove(Long.toString(order.getRound()));
  }
}

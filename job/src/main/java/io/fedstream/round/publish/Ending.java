package io.fedstream.round.publish;

import static java.util.Objects.requireNonNull;

import io.fedstream.FedstreamException;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.round.ledger.Counters;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Writes a round's outcome: optimiser state, result and manifest, then the export, then the task's
 * state, then the final event. Each is acknowledged before the next, so whatever a reader is told
 * of can be read.
 */
record Ending(OutputLog log, Reports reports, Exports exports) {
  /** Also brings the task's state up to date. */
  void write(Finisher finished, RoundVerdict verdict, TaskState.Builder task) {
    Manifest.Builder manifest = finished.manifest();
    finished.rejections().forEach(receipt -> log.append(reports.receipt(receipt)));
    if (manifest.getCode() == Code.OK) {
      appendResult(finished, verdict, task);
    }
    settle(manifest);
    byte[] encoded = reports.encoding().encode(manifest.build());
    new ChunkedFile(out -> out.write(encoded))
        .appendTo(
            log,
            Topic.MANIFESTS,
            "manifest",
            manifest.getTask(),
            manifest.getRound(),
            List.of(reports.contentType()));
    Map<Topic, Position> positions = log.flush();
    update(
        task,
        manifest,
        positions,
        manifest.hasResult() && manifest.getStart().hasExport() ? export(finished) : null);
    log.append(reports.task(task.build(), manifest.getRound(), "ended"));
    log.flush();
    log.append(reports.event(finalEvent(manifest)));
    log.flush();
  }

  private void appendResult(Finisher finished, RoundVerdict verdict, TaskState.Builder task) {
    Manifest.Builder manifest = finished.manifest();
    Format format = finished.format();
    ChunkedFile result;
    try {
      result =
          ResultEncoder.encode(format, finished.result(), finished.metadata(), manifest, verdict);
    } catch (Spool.Failure e) {
      throw e;
    } catch (FedstreamException e) {
      manifest.setCode(e.code()).setMessage(e.getMessage());
      return;
    }
    if (!finished.state().isEmpty()) {
      ChunkedFile state =
          ResultEncoder.encode(Formats.SAFETENSORS, finished.state(), Map.of(), manifest, verdict);
      manifest.setState(ResultEncoder.summary(Formats.SAFETENSORS, state));
      state.appendResult(
          log,
          manifest.getTask(),
          manifest.getRound(),
          Headers.TYPE_STATE,
          Formats.SAFETENSORS.name());
      task.setNewestState(
          EndedRound.newBuilder()
              .setRound(manifest.getRound())
              .setResult(manifest.getState())
              .setResultPosition(requireNonNull(log.flush().get(Topic.RESULTS))));
    }
    manifest.setResult(ResultEncoder.summary(format, result));
    result.appendResult(
        log, manifest.getTask(), manifest.getRound(), Headers.TYPE_MODEL, format.name());
  }

  private ExportOutcome export(Finisher finished) {
    Manifest.Builder manifest = finished.manifest();
    ExportOutcome outcome =
        exports.export(
            manifest.getTask(), manifest.getRound(), manifest.getStart(), finished.result());
    log.append(
        reports.event(
            Event.newBuilder()
                .setTask(manifest.getTask())
                .setRound(manifest.getRound())
                .setType(
                    outcome.getCode() == Code.OK ? EventTypes.EXPORTED : EventTypes.EXPORT_FAILED)
                .setCode(outcome.getCode())
                .setMessage(outcome.getMessage())
                .setExport(outcome)
                .build()));
    return outcome;
  }

  private static void settle(Manifest.Builder manifest) {
    if (manifest.getCode() == Code.OK) {
      manifest.setStatus(Counters.completed(manifest.getStatus()));
    } else {
      manifest.addAllDropped(manifest.getMembersList().stream().filter(Member::hasBase).toList());
      manifest.setStatus(Counters.aborted(manifest.getStatus()));
      manifest
          .clearMembers()
          .clearTotalWeight()
          .clearWrappedTensors()
          .clearMetrics()
          .clearSelected()
          .clearSaturatedTensors();
    }
    List<Member> dropped = Members.inLogOrder(manifest.getDroppedList());
    manifest.clearDropped().addAllDropped(dropped);
  }

  /** Rounds whose markers name no predecessor can end out of order, and the state only advances. */
  private static void update(
      TaskState.Builder task,
      Manifest.Builder manifest,
      Map<Topic, Position> positions,
      @Nullable ExportOutcome export) {
    long round = manifest.getRound();
    EndedRound.Builder ended =
        EndedRound.newBuilder()
            .setRound(round)
            .setCode(manifest.getCode())
            .setMessage(manifest.getMessage())
            .setManifestPosition(requireNonNull(positions.get(Topic.MANIFESTS)));
    if (export != null) {
      ended.setExport(export);
    }
    if (manifest.hasResult()) {
      ended
          .setResult(manifest.getResult())
          .setResultPosition(requireNonNull(positions.get(Topic.RESULTS)));
      if (round >= task.getNewestResult().getRound()) {
        task.setNewestResult(ended);
      }
    }
    if (round >= task.getLastEnded().getRound()) {
      task.setLastEnded(ended).clearDeleted();
    }
    if (round >= task.getOpen().getRound()) {
      task.clearOpen();
    }
    if (manifest.hasPrivacy()) {
      task.setPrivacy(manifest.getPrivacy());
    }
  }

  private static Event finalEvent(Manifest.Builder manifest) {
    Event.Builder event =
        Event.newBuilder()
            .setTask(manifest.getTask())
            .setRound(manifest.getRound())
            .setCode(manifest.getCode())
            .setMessage(manifest.getMessage())
            .setStatus(manifest.getStatus());
    return manifest.hasResult()
        ? event.setType(EventTypes.COMPLETED).setResult(manifest.getResult()).build()
        : event.setType(EventTypes.ABORTED).build();
  }
}

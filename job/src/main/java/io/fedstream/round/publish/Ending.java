package io.fedstream.round.publish;

import static java.util.Objects.requireNonNull;

import io.fedstream.FedstreamException;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.ResultSummary;
import io.fedstream.proto.Study;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.proto.TicketRequest;
import io.fedstream.round.ledger.Counters;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.machine.ChunkedFile;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.OutputLog;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.proto.Written;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Map;

/**
 * Writes a round's outcome: optimiser state, result and manifest, and later the task's state and
 * then the final event. Each is acknowledged before the next, so whatever a reader is told of can
 * be read.
 */
record Ending(OutputLog log, Reports reports, Feedback feedback) {
  Written write(Outcome finished, TaskState before) {
    Manifest.Builder manifest = finished.manifest();
    TaskState.Builder change = TaskState.newBuilder();
    finished.rejections().forEach(receipt -> log.append(reports.receipt(receipt)));
    if (manifest.getCode() == Code.OK && !finished.spec().takesOnlyScores()) {
      appendResult(finished, finished.verdict(), change);
    }
    settle(manifest);
    Written.Builder written = Written.newBuilder();
    Standing standing =
        new Standing(
            manifest,
            finished.spec(),
            finished.verdict(),
            Deletions.inherited(before, manifest.getFollowsDeletion()).build());
    standing.settle().ifPresent(written::setConclusion);
    standing.endOfRun().ifPresent(change::setFinish);
    if (manifest.hasStudy()) {
      change.setStudy(manifest.getStudy());
    }
    byte[] encoded = reports.encoding().encode(manifest.build());
    new ChunkedFile(out -> out.write(encoded))
        .appendTo(
            log,
            Topic.MANIFESTS,
            "manifest",
            manifest.getTask(),
            manifest.getRound(),
            List.of(reports.contentType()));
    change.setLastEnded(ended(manifest, log.flush()));
    if (manifest.hasPrivacy()) {
      change.setPrivacy(manifest.getPrivacy());
    }
    return written
        .setChange(change)
        .setEvent(finalEvent(manifest))
        .setFollowsDeletion(manifest.getFollowsDeletion())
        .build();
  }

  /** Writes the tickets of a secure round, and says where its holders find them. */
  EndedRound writeRequest(String task, long round, TicketRequest tickets) {
    ChunkedFile file = new ChunkedFile(tickets::writeTo);
    file.appendResult(log, task, round, Headers.TYPE_REQUEST, "");
    return EndedRound.newBuilder()
        .setRound(round)
        .setResult(
            ResultSummary.newBuilder()
                .setSha256(file.sha256())
                .setSize(file.size())
                .setChunks(Chunk.countFor(file.size())))
        .setResultPosition(requireNonNull(log.flush().get(Topic.RESULTS)))
        .build();
  }

  /** Returns the task's state after the round. */
  TaskState announce(Written written, TaskState before) {
    TaskState.Builder task = Deletions.inherited(before, written.getFollowsDeletion());
    TaskState change = written.getChange();
    EndedRound ended = change.getLastEnded();
    task.setLastEnded(ended).clearDeleted();
    if (change.hasStudy()) {
      takeStudy(task, change.getStudy());
      // It need not wait for the task's state: the next round's opening comes through this key.
      log.append(
          feedback.record(
              Stage.note(written.getEvent().getTask(), ended.getRound())
                  .setConclusion(written.getConclusion())
                  .build()));
    }
    if (ended.hasResult()) {
      task.setNewestResult(ended);
    }
    if (change.hasNewestState()) {
      task.setNewestState(change.getNewestState());
    }
    if (change.hasPrivacy()) {
      task.setPrivacy(change.getPrivacy());
    }
    if (ended.getRound() >= task.getOpen().getRound()) {
      task.clearOpen();
    }
    log.write(reports.task(task.build(), ended.getRound(), "ended"));
    log.write(reports.event(written.getEvent()));
    return task.build();
  }

  /** A result becomes the best while it is still the newest. */
  private static void takeStudy(TaskState.Builder task, Study study) {
    task.setStudy(study);
    if (!study.hasBestRound()) {
      task.clearBestResult();
    } else if (study.getBestRound() == task.getNewestResult().getRound()) {
      task.setBestResult(task.getNewestResult());
    }
  }

  private void appendResult(Outcome finished, RoundVerdict verdict, TaskState.Builder task) {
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

  private static EndedRound.Builder ended(
      Manifest.Builder manifest, Map<Topic, Position> positions) {
    EndedRound.Builder ended =
        EndedRound.newBuilder()
            .setRound(manifest.getRound())
            .setCode(manifest.getCode())
            .setMessage(manifest.getMessage())
            .setManifestPosition(requireNonNull(positions.get(Topic.MANIFESTS)));
    return manifest.hasResult()
        ? ended
            .setResult(manifest.getResult())
            .setResultPosition(requireNonNull(positions.get(Topic.RESULTS)))
        : ended;
  }

  private static Event finalEvent(Manifest.Builder manifest) {
    Event.Builder event =
        Event.newBuilder()
            .setTask(manifest.getTask())
            .setRound(manifest.getRound())
            .setCode(manifest.getCode())
            .setMessage(manifest.getMessage())
            .setStatus(manifest.getStatus());
    event.setType(manifest.getCode() == Code.OK ? EventTypes.COMPLETED : EventTypes.ABORTED);
    return (manifest.hasResult() ? event.setResult(manifest.getResult()) : event).build();
  }
}

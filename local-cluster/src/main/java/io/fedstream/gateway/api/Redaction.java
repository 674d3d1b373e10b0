package io.fedstream.gateway.api;

import com.google.protobuf.Message;
import com.google.protobuf.util.FieldMaskUtil;
import io.fedstream.proto.Code;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import java.util.List;

/**
 * What anyone but a coordinator is shown. Fields are copied by name, so that one of a later release
 * stays hidden until it is listed here. A Start is the coordinator's word to its sites, less who
 * takes part.
 */
final class Redaction {
  /** The job's reason can name a client, and so can a coordinator's. */
  static final String ABORT_REASON = "its coordinator can see why";

  private Redaction() {}

  static TaskState of(TaskState state) {
    TaskState.Builder shown =
        only(state, "task", "privacy", "deleted", "deleted_through_round").toBuilder();
    if (state.hasStudy()) {
      shown.setStudy(only(state.getStudy(), "round", "first_round", "repeat", "best_round"));
    }
    if (state.hasBestResult()) {
      shown.setBestResult(of(state.getBestResult()));
    }
    if (state.hasFinish()) {
      Finish finish = state.getFinish();
      boolean mayName = finish.getReason() == Finish.Reason.FAILED;
      shown.setFinish(mayName ? finish.toBuilder().setMessage(ABORT_REASON).build() : finish);
    }
    if (state.hasOpen()) {
      shown.setOpen(
          only(state.getOpen(), "round", "started_at_ms", "deadline_ms", "previous_round")
              .toBuilder()
              .setStart(of(state.getOpen().getStart())));
      if (state.getOpen().hasSecure()) {
        shown
            .getOpenBuilder()
            .setSecure(
                only(
                    state.getOpen().getSecure(),
                    "offers",
                    "missing_offers",
                    "closed",
                    "request.round",
                    "request.result",
                    "missing_answers"));
      }
    }
    if (state.hasLastEnded()) {
      shown.setLastEnded(of(state.getLastEnded()));
    }
    if (state.hasNewestResult()) {
      shown.setNewestResult(of(state.getNewestResult()));
    }
    return shown.build();
  }

  static Manifest of(Manifest manifest, String client) {
    return only(
            manifest,
            "task",
            "round",
            "code",
            "started_at_ms",
            "closed_at_ms",
            "trigger",
            "result",
            "wrapped_tensors",
            "previous_round",
            "base_sha256",
            "privacy",
            "saturated_tensors",
            "software_version",
            "kept_tensors")
        .toBuilder()
        .setMessage(reason(manifest.getCode()))
        .setStart(of(manifest.getStart()))
        .setStatus(only(manifest.getStatus(), "state", "num_inputs_aggregated_and_included"))
        .addAllMembers(
            manifest.getMembersList().stream()
                .filter(member -> member.getClient().equals(client))
                .toList())
        .addAllScorers(
            manifest.getScorersList().stream()
                .filter(member -> member.getClient().equals(client))
                .toList())
        .addAllDropped(
            manifest.getDroppedList().stream()
                .filter(member -> member.getClient().equals(client))
                .toList())
        .addAllRejected(
            manifest.getRejectedList().stream()
                .filter(receipt -> receipt.getClient().equals(client))
                .toList())
        .build();
  }

  private static TaskState.EndedRound of(TaskState.EndedRound ended) {
    return only(ended, "round", "code", "result").toBuilder()
        .setMessage(reason(ended.getCode()))
        .build();
  }

  private static Start of(Start start) {
    return start.toBuilder().clearRoster().clearExclude().clearExport().clearPolicy().build();
  }

  private static String reason(Code code) {
    return code == Code.OK ? "" : ABORT_REASON;
  }

  @SuppressWarnings("unchecked") // A message's builder builds its own type.
  private static <M extends Message> M only(M message, String... fields) {
    Message.Builder kept = message.newBuilderForType();
    // Without this option, a number that is absent would be shown as 0.
    FieldMaskUtil.merge(
        FieldMaskUtil.fromStringList(message.getClass(), List.of(fields)),
        message,
        kept,
        new FieldMaskUtil.MergeOptions().setReplacePrimitiveFields(true));
    return (M) kept.build();
  }
}

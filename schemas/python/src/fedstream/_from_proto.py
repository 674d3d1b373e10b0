"""Turns protobuf reports into the values that users get."""

from datetime import datetime, timezone
from typing import Any

from fedstream._packing import unpacked
from fedstream._protos import Proto, enum_name, to_dict
from fedstream._reports import (
    EndedRound,
    ExportOutcome,
    Finish,
    Manifest,
    Member,
    MissingClient,
    OpenRound,
    PrivacyAccount,
    PrivacySpent,
    Receipt,
    RoundReport,
    RoundStatus,
    Scores,
    Study,
    TaskState,
    TensorSpec,
    UploadProgress,
)
from fedstream._tasks import has_finish


def receipt_of(receipt: Proto) -> Receipt:
    return Receipt(
        client=receipt.client,
        accepted=receipt.accepted,
        cause=None if receipt.accepted else enum_name(receipt, "cause"),
        code=enum_name(receipt, "code"),
        message=receipt.message,
        round=optional(receipt, "round"),
    )


def status_of(status: Proto) -> RoundStatus:
    return RoundStatus(
        state=enum_name(status, "state"),
        included=status.num_inputs_aggregated_and_included,
        discarded=status.num_inputs_discarded,
        failed=status.num_clients_failed,
        pending=status.num_clients_pending,
        aborted=status.num_clients_aborted,
        rejections={enum_name(entry, "cause"): entry.count for entry in status.rejections},
        deadline=_deadline(status),
    )


def report_of(event: Proto) -> RoundReport:
    report = event.report
    return RoundReport(
        status=status_of(event.status),
        missing=tuple(map(_missing, report.missing)),
        total_missing=report.total_missing,
        uploads=tuple(map(_upload, report.uploads)),
        total_uploads=report.total_uploads,
        lanes_behind=tuple(report.lanes_behind),
        lanes_before_cut=tuple(report.lanes_before_cut),
        missing_offers=tuple(report.missing_offers),
        missing_answers=tuple(report.missing_answers),
    )


def manifest_of(manifest: Proto) -> Manifest:
    start = unpacked(manifest.start)
    return Manifest(
        task=manifest.task,
        round=manifest.round,
        code=enum_name(manifest, "code"),
        message=manifest.message,
        trigger=enum_name(manifest, "trigger"),
        started_at=time_of(manifest.started_at_ms),
        closed_at=time_of(manifest.closed_at_ms),
        status=status_of(manifest.status),
        members=tuple(map(_member, manifest.members)),
        total_weight=manifest.total_weight,
        rejections=tuple(receipt_of(r) for r in manifest.rejected if not r.score),
        metrics=numbers_of(manifest.metrics),
        wrapped_tensors=tuple(manifest.wrapped_tensors),
        config=config_of(start),
        start=to_dict(start),
        selected=tuple(manifest.selected),
        dropped=tuple(map(_member, manifest.dropped)),
        privacy=_privacy(manifest),
        result_sha256=manifest.result.sha256 or None,
        base_sha256=manifest.base_sha256 or None,
        previous_state_sha256=manifest.previous_state_sha256 or None,
        state_sha256=manifest.state.sha256 or None,
        software_version=manifest.software_version,
        follows_deletion=manifest.follows_deletion,
        kept_tensors=tuple(manifest.kept_tensors),
        tensors=specs_of(start),
        scores=_scores(manifest),
        scorers=tuple(map(_member, manifest.scorers)),
        rejected_scores=tuple(receipt_of(r) for r in manifest.rejected if r.score),
        study=_study(manifest),
        holders=tuple(holder.client for holder in manifest.holders),
    )


def config_of(start: Proto) -> dict[str, Any]:
    return {name: _whole_numbers(value) for name, value in to_dict(start.config).items()}


def open_round_of(state: Proto) -> OpenRound:
    start = unpacked(state.open.start)
    return OpenRound(
        task=state.task,
        number=state.open.round,
        started_at=time_of(state.open.started_at_ms),
        config=config_of(start),
        tensors=specs_of(start),
        start=to_dict(start),
        deadline=_deadline(state.open),
    )


def specs_of(start: Proto) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(
            t.name,
            t.dtype,
            tuple(t.shape),
            optional(t, "buffer"),
            t.same_as or None,
            tuple(t.infinities),
            optional(t, "variance"),
            optional(t, "compressed"),
        )
        for t in unpacked(start).tensors
    )


def state_of(state: Proto) -> TaskState:
    return TaskState(
        task=state.task,
        open=open_round_of(state) if state.HasField("open") else None,
        last_ended=_ended(state, "last_ended"),
        newest_result=_ended(state, "newest_result"),
        newest_state=_ended(state, "newest_state"),
        privacy=_privacy(state),
        account=_account(state),
        deleted=state.deleted,
        study=_study(state),
        best_result=_ended(state, "best_result"),
        finish=finish_of(state),
    )


def finish_of(state: Proto) -> Finish | None:
    if state.deleted or not has_finish(state):
        return None
    return Finish(state.finish.round, enum_name(state.finish, "reason"), state.finish.message)


def _scores(manifest: Proto) -> Scores | None:
    if (scores := optional(manifest, "scores")) is None:
        return None
    return Scores(
        optional(scores, "round"), numbers_of(scores.means), scores.count, scores.not_finite
    )


def _study(report: Proto) -> Study | None:
    if (study := optional(report, "study")) is None:
        return None
    best = optional(study, "best_round")
    is_shown = best is not None and study.HasField("judged_round")  # A gateway may hide scores.
    return Study(
        round=study.round,
        first_round=study.first_round,
        repeat=to_dict(study.repeat),
        best_round=best,
        best_value=study.best_value if is_shown else None,
        since_best=study.since_best if is_shown else None,
    )


def _ended(state: Proto, field: str) -> EndedRound | None:
    if not state.HasField(field):
        return None
    ended = getattr(state, field)
    return EndedRound(
        ended.round,
        enum_name(ended, "code"),
        ended.message,
        ended.result.sha256 or None,
        _export(ended),
    )


def _export(ended: Proto) -> ExportOutcome | None:
    if (export := optional(ended, "export")) is None:
        return None
    return ExportOutcome(export.path or None, enum_name(export, "code"), export.message)


def _member(member: Proto) -> Member:
    return Member(
        member.client,
        member.weight,
        optional(member, "base"),
        optional(member, "norm"),
        numbers_of(member.metrics),
        member.compressed,
    )


def _privacy(report: Proto) -> PrivacySpent | None:
    if (spent := optional(report, "privacy")) is None:
        return None
    return PrivacySpent(spent.epsilon, spent.delta, spent.rounds, optional(spent, "max_epsilon"))


def _account(state: Proto) -> PrivacyAccount | None:
    if (account := optional(state, "account")) is None:
        return None
    return PrivacyAccount(
        rounds=account.rounds,
        mu_squared=account.mu_squared,
        analytics_epsilon=account.analytics_epsilon,
        analytics_delta=account.analytics_delta,
        delta=optional(account, "delta"),
        max_epsilon=optional(account, "max_epsilon"),
    )


def _missing(missing: Proto) -> MissingClient:
    rejection = optional(missing, "last_rejection")
    return MissingClient(missing.client, None if rejection is None else receipt_of(rejection))


def _upload(upload: Proto) -> UploadProgress:
    return UploadProgress(
        client=upload.client,
        upload=upload.upload,
        partition=upload.partition,
        received_chunks=upload.received_chunks,
        chunks=upload.chunks,
        received_bytes=upload.received_bytes,
        last_seen=time_of(upload.last_seen_ms),
    )


def _deadline(report: Proto) -> datetime | None:
    return time_of(report.deadline_ms) if report.HasField("deadline_ms") else None


def optional(message: Proto, field: str) -> Any:  # noqa: ANN401
    return getattr(message, field) if message.HasField(field) else None


def time_of(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc)


def numbers_of(metrics: Proto) -> dict[str, Any]:
    """Of a Struct whose values are numbers, or lists of them."""
    return {
        name: [item.number_value for item in value.list_value.values]
        if value.HasField("list_value")
        else value.number_value
        for name, value in sorted(metrics.fields.items())
    }


def _whole_numbers(value: Any) -> Any:  # noqa: ANN401
    """A Struct holds only doubles, and `range(config["epochs"])` needs an int."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value

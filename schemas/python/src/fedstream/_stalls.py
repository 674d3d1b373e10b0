"""Says what a round waits for, once a wait for it has timed out."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from fedstream._errors import FedstreamError, Timeout
from fedstream._reports import MissingClient, RoundReport
from fedstream._transport import Transport

_MAX_NAMED = 20


def explained(timeout: Timeout, transport: Transport, report: RoundReport | None = None) -> Timeout:
    """The same timeout, with what the job's report and Kafka tell of its cause."""
    causes = [] if report is None else list(_waits(report))
    if report is None or report.lanes_behind or report.lanes_before_cut:
        with suppress(FedstreamError):
            causes += transport.impatient.holdups()
        causes.append("`fedstream round status` says what holds the round up")
    return Timeout(timeout.code, "; ".join([timeout.message, *causes]))


def of_holders(what: str, holders: Sequence[str]) -> str:
    """As in `no offer from holder 'a'`."""
    noun = "holder" if len(holders) == 1 else "holders"
    return f"no {what} from {noun} " + _listed(list(map(repr, holders)), len(holders))


def _waits(report: RoundReport) -> Iterator[str]:
    counts = f"{report.status.included} included"
    if rejections := report.status.rejections:
        counts += ", rejected: " + ", ".join(f"{cause} {n}" for cause, n in rejections.items())
    yield counts
    if report.missing_offers:
        yield of_holders("offer", report.missing_offers)
    if report.missing_answers:
        yield of_holders("answer", report.missing_answers)
    if report.missing:
        yield "missing " + _listed(list(map(_missing, report.missing)), report.total_missing)
    if report.uploads:
        uploads = [
            f"{u.client!r} ({u.received_chunks} of {u.chunks} chunks)" for u in report.uploads
        ]
        yield "uploading " + _listed(uploads, report.total_uploads)
    if lanes := sorted({*report.lanes_behind, *report.lanes_before_cut}):
        yield "the job is behind in partitions " + ", ".join(map(str, lanes))


def _missing(missing: MissingClient) -> str:
    rejection = missing.last_rejection
    return repr(missing.client) + ("" if rejection is None else f" (rejected: {rejection.cause})")


def _listed(names: Sequence[str], total: int) -> str:
    named = names[:_MAX_NAMED]
    return ", ".join(named) + (f" and {total - len(named)} more" if total > len(named) else "")

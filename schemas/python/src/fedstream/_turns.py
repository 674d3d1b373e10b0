"""Takes a site through a task's rounds, until the task has finished."""

import difflib
import logging
from collections.abc import Callable, Iterator
from functools import partial

from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, printable
from fedstream._from_proto import finish_of
from fedstream._ids import RoundId
from fedstream._outages import outlast
from fedstream._protos import Proto
from fedstream._secure import readiness
from fedstream._tasks import is_finished, last_started, round_in
from fedstream._transport import Transport
from fedstream._turn import Site, Turn

_LOG = logging.getLogger("fedstream")


def turns(site: Site, task: str, wait: Deadline) -> Iterator[Turn]:
    """`wait` is for a task that has not started."""
    state = _started(site, task, wait)
    if is_finished(state):
        _LOG.warning("fedstream: task %r has already finished: %s", task, _why(state))
        return
    if round_in(state, "open") < 0:
        state = _after(site, task, -1, None)
    is_first = True
    while not is_finished(state := _ready(site, task, state)):
        if state.open.start.HasField("async"):
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"task {task!r} is asynchronous, so it has no turns: train from current_model(), "
                "and send to the round 'current'",
            )
        # Before the site computes anything from what the round gives it.
        if site.masking is None:
            readiness.refuse_if_secure(state)
        else:
            site.masking.join(state)
        turn = Turn(site, state)
        round = RoundId(task, turn.number)
        counts = partial(site.transport.counts_in, round, state.open.started_at_ms, site.id)
        if is_first and outlast(counts):
            _LOG.warning("fedstream: this site's update already counts in %s", round)
        elif turn._begin():
            try:
                yield turn
            except GeneratorExit:
                turn._leave()
                raise
            turn._end()
        is_first = False
        state = _after(site, task, turn.number, turn)
    _LOG.warning("fedstream: task %r has finished: %s", task, _why(state))


def _started(site: Site, task: str, wait: Deadline) -> Proto:
    state = outlast(partial(site.transport.state, task))
    if last_started(state) >= 0:
        return state
    missing = f"task {task!r} has not started{_near_matches(site.transport, task)}"
    _LOG.warning("fedstream: %s; waiting for it", missing)
    wait.renew()
    state = site.outcomes.watch(task, lambda state: last_started(state) >= 0, wait)
    if state is None:
        raise wait.missed(missing, "NOT_FOUND")
    return state


def _after(site: Site, task: str, round: int, turn: Turn | None) -> Proto:
    """The state once a later round is open, or the task has finished."""
    # The round may be waiting for the very update that it has rejected.
    check: Callable[[], None] = turn._check_late_verdict if turn else lambda: None
    state = site.outcomes.watch(
        task, lambda state: is_finished(state) or round_in(state, "open") > round, None, check
    )
    check()
    return state


def _ready(site: Site, task: str, first: Proto) -> Proto:
    """A secure round gives a turn only with its offers and its base, and none once it is closed."""
    if site.masking is None:
        return first
    policy, newest, has_said = site.masking.policy, first, False

    def is_due(state: Proto) -> bool:
        nonlocal newest
        newest = state
        is_new = round_in(state, "open") >= round_in(first, "open")
        return is_finished(state) or (is_new and readiness.is_decided(state, policy))

    def name_holders() -> None:
        nonlocal has_said
        if newest.open.secure.missing_offers and not has_said:
            has_said = True
            why = readiness.holdup(newest, RoundId(task, newest.open.round))
            _LOG.warning("fedstream: %s, so this site waits", why)

    return first if is_due(first) else site.outcomes.watch(task, is_due, None, name_holders)


def _near_matches(transport: Transport, task: str) -> str:
    names = [state.task for state in outlast(transport.states) if not state.deleted]
    by_case = {name.lower(): name for name in names}
    near = [by_case[name] for name in difflib.get_close_matches(task.lower(), by_case)]
    return f" (did you mean {' or '.join(map(repr, near))}?)" if near else ""


def _why(state: Proto) -> str:
    finish = finish_of(state)
    if finish is None:
        return "it was deleted"
    return f"{printable(finish.message)} ({finish.reason})"

"""Repeats a call for as long as Kafka or the gateway is away, and says so once."""

import logging
import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol, TypeVar

from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, Timeout, printable

T = TypeVar("T")

_LOG = logging.getLogger("fedstream")
_PAUSE_SECONDS = 1.0
_LISTENER: ContextVar[Callable[[str], None] | None] = ContextVar("outages", default=None)


class Patience(Protocol):
    """Makes a call that reaches a server, and may repeat it."""

    def __call__(self, call: Callable[[], T], /) -> T: ...


def outlast(call: Callable[[], T], deadline: Deadline | None = None) -> T:
    """Without a deadline, it fails only for causes that waiting does not cure."""
    deadline = deadline or Deadline(math.inf)
    is_noted = False

    def note(cause: str) -> None:
        nonlocal is_noted
        if not is_noted:
            _LOG.warning("fedstream: waiting out an outage: %s", printable(cause))
        is_noted = True

    listening = _LISTENER.set(note)
    try:
        while True:
            try:
                return call()
            except FedstreamError as error:
                if not _may_pass(error) or deadline.passed():
                    raise
                note(error.message)
            time.sleep(min(_PAUSE_SECONDS, deadline.remaining()))
    finally:
        _LISTENER.reset(listening)


def report(cause: str) -> None:
    """For a transport that tries again by itself, so that the note need not await its timeout."""
    if (listener := _LISTENER.get()) is not None:
        listener(cause)


def is_silence(error: FedstreamError) -> bool:
    """Whether the servers answered, and what was awaited did not come."""
    return isinstance(error, Timeout) and error.code == "DEADLINE_EXCEEDED"


def _may_pass(error: FedstreamError) -> bool:
    is_late = isinstance(error, Timeout) or error.code in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
    return is_late and not is_silence(error)

"""The end of one wait."""

import math
import time

from fedstream import _durations
from fedstream._connection import Connection
from fedstream._durations import Duration
from fedstream._errors import Timeout, invalid

_LONGEST_PAUSE_SECONDS = 600  # A quota that is too small for one record never ends its pauses.


class Deadline:
    def __init__(self, seconds: float) -> None:
        if not seconds >= 0:
            raise invalid(f"a timeout must be 0 or more seconds, but is {seconds}")
        self._seconds = seconds
        self.renew()

    @classmethod
    def of(cls, connection: Connection, timeout: Duration | None) -> "Deadline":
        given = connection.timeout if timeout is None else timeout
        return cls(_durations.seconds("a timeout", given))

    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def renew(self) -> None:
        self._end = time.monotonic() + self._seconds

    def passed(self, paused_until: float = -math.inf) -> bool:
        """Waiting does not count up to `paused_until`, a monotonic time."""
        end = min(paused_until + self._seconds, self._end + _LONGEST_PAUSE_SECONDS)
        return time.monotonic() >= max(self._end, end)

    def missed(self, what: str, code: str = "DEADLINE_EXCEEDED") -> Timeout:
        return Timeout(code, f"after {self._seconds:g} s, {what}")

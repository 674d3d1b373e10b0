"""Shows a long transfer on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_QUIET_SECONDS = 1.0

Progress = Callable[[int, int | None], None]
"""Hears the bytes that are done, and their total if it is known."""


@contextmanager
def shown(what: str, done: int = 0) -> Iterator[Progress]:
    with tqdm(
        desc=what,
        initial=done,
        unit="B",
        unit_scale=True,
        miniters=1,
        delay=_QUIET_SECONDS,
        leave=False,
        disable=None if sys.stderr else True,  # None means: unless it is a terminal.
    ) as bar:

        def report(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report

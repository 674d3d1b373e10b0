"""What one site's topK updates of one model have left unsent.

That of the round before stays too, so that to send a round again gives the same bytes. With a
journal each is a file, `NAME-ROUND.carried`. To lose one only slows training, so no failure of the
disk is raised.
"""

import os
import re
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fedstream._change_encoder import Floats
from fedstream._protos import Proto, enum_name
from fedstream._sent import Sent

_DTYPE = np.dtype("<f4")


@dataclass(eq=False)
class _Rest:
    """Of one update. `counts` is None until its receipt has been seen."""

    values: Floats
    sent: Sent | None = None
    counts: bool | None = None


class CarriedChanges:
    """Safe for many threads."""

    def __init__(self, folder: Path | None, name: str, elements: int) -> None:
        self._folder = folder
        self._name = name
        self._elements = elements
        self._lock = threading.Lock()
        self._saved: dict[int, _Rest] = {}
        for round, file in self._files().items():
            with suppress(OSError):
                if file.stat().st_size == elements * _DTYPE.itemsize:
                    values = np.fromfile(file, _DTYPE)
                    if np.isfinite(values).all():
                        self._saved[round] = _Rest(values)
        self._by_round = {round: [rest] for round, rest in self._saved.items()}

    def before(self, round: int) -> Floats:
        """A copy. It first looks for receipts, since a site need not wait for them."""
        with self._lock:
            rests = [rest for rests in self._by_round.values() for rest in rests]
        for rest in rests:
            if rest.counts is None and rest.sent is not None:
                rest.sent._look_for_verdict()
        with self._lock:
            earlier = [rest.values.copy() for rest in self._last_before(round).values()]
        return earlier[0] if earlier else np.zeros(self._elements, np.float32)

    def keep(self, round: int, since: int, values: Floats, sent: Sent) -> None:
        """For an update that Kafka has, and that builds on what was `before(since)`.

        It is void if the update turns out not to count.
        """
        new = _Rest(values, sent)
        sent._on_verdict = partial(self._judge, new)
        with self._lock:
            rivals = [rest for rest in self._by_round.get(round, []) if rest.counts is not False]
            earlier = self._last_before(since)
            self._by_round = {round: [*rivals, new]}
            for number, rest in earlier.items():
                # This update has built on it, so no receipt may void it now.
                rest.counts, rest.sent = True, None
                self._by_round[number] = [rest]
            self._save()

    def _judge(self, rest: _Rest, receipt: Proto) -> None:
        # A duplicate may be this very update, so it yields only to a rival.
        counts = None if enum_name(receipt, "cause") == "DUPLICATE" else receipt.accepted
        with self._lock:
            if not rest.counts:
                rest.counts, rest.sent = counts, None
                self._save()

    def _standing(self) -> dict[int, _Rest]:
        """A round counts a site's first update that it does not reject."""
        return {
            round: max(hopeful, key=lambda rest: bool(rest.counts))
            for round, rests in self._by_round.items()
            if (hopeful := [rest for rest in rests if rest.counts is not False])
        }

    def _last_before(self, round: int) -> dict[int, _Rest]:
        standing = self._standing()
        return {n: standing[n] for n in sorted(n for n in standing if n < round)[-1:]}

    def _save(self) -> None:
        standing = self._standing()
        for round, rest in standing.items():
            if self._folder is not None and self._saved.get(round) is not rest:
                with suppress(OSError):
                    _write(self._folder / f"{self._name}-{round}.carried", rest.values)
        for round, file in self._files().items():
            if round not in standing:
                with suppress(OSError):
                    file.unlink()
        self._saved = standing

    def _files(self) -> dict[int, Path]:
        pattern = re.compile(rf"{self._name}-([0-9]+)\.carried")
        with suppress(OSError):
            files = [] if self._folder is None else self._folder.iterdir()
            return {int(m[1]): file for file in files if (m := pattern.fullmatch(file.name))}
        return {}


def _write(file: Path, values: Floats) -> None:
    """A temporary file is one that only its owner may read."""
    file.parent.mkdir(parents=True, exist_ok=True)
    handle, unfinished = tempfile.mkstemp(".partial", file.stem, file.parent)
    try:
        with os.fdopen(handle, "wb") as out:
            out.write(values.astype(_DTYPE, copy=False).data)
            out.flush()
            os.fsync(handle)
        Path(unfinished).replace(file)
    finally:
        Path(unfinished).unlink(missing_ok=True)

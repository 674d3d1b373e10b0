"""Which chunks of one upload Kafka has acknowledged.

It is a local file, because a site may not be allowed to read the updates topic. To lose it only
costs a resend, so no failure here is raised. The file has a line `[index]` for each chunk. The
brackets keep a torn line from being read as another index, even once more has been appended to it.
"""

import hashlib
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from fedstream._keys import netstrings

_VERSION = b"fedstream-journal-1"
_NAME = re.compile(r"[0-9a-f]{64}\.journal")
_ENTRY = re.compile(rb"\[([0-9]{1,6})]")
_MAX_BYTES = 2 << 20
_MAX_AGE = timedelta(days=7)


class Journal:
    def __init__(self, folder: Path, identity: Iterable[str], chunks: int) -> None:
        """Also deletes the folder's old journals. `identity` tells uploads apart."""
        self._file = folder / f"{name_of(identity)}.journal"
        self._chunks = chunks
        self.acknowledged: set[int] = set()
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            _sweep(folder)
            self._load()

    def add(self, index: int) -> None:
        """The last chunk deletes the file, so that sending again sends everything."""
        self.acknowledged.add(index)
        with suppress(OSError):
            if len(self.acknowledged) == self._chunks:
                self._file.unlink()
            else:
                with self._file.open("ab") as file:
                    file.write(b"[%d]\n" % index)

    def _load(self) -> None:
        with self._file.open("rb") as file:
            listed = map(int, _ENTRY.findall(file.read(_MAX_BYTES)))
        indexes = {index for index in listed if index < self._chunks}
        if len(indexes) < self._chunks:
            self.acknowledged = indexes
        else:  # Two senders of one upload can fill a file between them.
            self._file.unlink()


def name_of(identity: Iterable[str]) -> str:
    return hashlib.sha256(_VERSION + netstrings(identity)).hexdigest()


def _sweep(folder: Path) -> None:
    oldest = time.time() - _MAX_AGE.total_seconds()
    for file in folder.iterdir():
        with suppress(OSError):
            if _NAME.fullmatch(file.name) and file.stat().st_mtime < oldest:
                file.unlink()

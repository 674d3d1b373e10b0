"""What a site has agreed to mask for in each round, so that it never joins a second sum of one.

A note is a folder, since making one cannot be torn. It does not depend on the policy, or else an
edit of that would clear it. The Java client keeps the same notes.
"""

import os
from pathlib import Path

from fedstream._errors import FedstreamError, invalid
from fedstream._ids import RoundId
from fedstream._keys import FilePath
from fedstream._secure.digests import digest_of


def state_folder(journal: FilePath | None) -> Path:
    if journal is not None:
        return Path(journal).absolute()
    if own := os.environ.get("FEDSTREAM_STATE_DIR"):
        return Path(own).absolute()
    if shared := os.environ.get("XDG_STATE_HOME"):
        return Path(shared, "fedstream").absolute()
    try:
        return Path.home() / ".local/state/fedstream"
    except RuntimeError:
        raise invalid(
            "a site with a policy keeps notes, so name a folder in FEDSTREAM_STATE_DIR"
        ) from None


def note(folder: Path, public_key: str, round: RoundId, start: str, offers: str, base: str) -> None:
    """Returns once the note is on disk. Raises if the round has another."""
    of_round = folder / "answered" / digest_of([round.task, public_key]) / str(round.number)
    own = of_round / digest_of([start, offers, base])
    try:
        _require_alone(own, round)
        _create(own)
        _require_alone(own, round)  # Another process may have raced this one.
    except OSError as error:
        raise FedstreamError(
            "FAILED_PRECONDITION",
            f"nothing is sent, since the site cannot note the round in {str(folder)!r} "
            f"({error.strerror}): name a folder that it may write, as the connection's journal "
            "or in FEDSTREAM_STATE_DIR",
        ) from None


def _require_alone(own: Path, round: RoundId) -> None:
    if own.parent.is_dir() and any(n.is_dir() and n != own for n in own.parent.iterdir()):
        raise FedstreamError(
            "FAILED_PRECONDITION",
            f"this site has already answered another Start, base or set of offers in {round}, as "
            f"{str(own.parent)!r} shows, so nothing is sent: start a later round",
        )


def _create(folder: Path) -> None:
    if folder.is_dir():
        return
    if folder.parent != folder:
        _create(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    if os.name == "posix":  # Windows opens no folder.
        descriptor = os.open(folder.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

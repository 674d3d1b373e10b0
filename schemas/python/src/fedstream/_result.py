"""The model that a round produced."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from fedstream._checkpoint import Checkpoint
from fedstream._ids import RoundId
from fedstream._reports import Manifest, TensorSpec


class Result(Checkpoint):
    """A round's model, with its manifest."""

    def __init__(
        self, id: RoundId, checkpoint: Checkpoint, fetch_manifest: Callable[[], Manifest]
    ) -> None:
        super().__init__(checkpoint.format, checkpoint.data, checkpoint.sha256)
        self.task = id.task
        self.round = id.number
        self._fetch_manifest = fetch_manifest

    @cached_property
    def manifest(self) -> Manifest:
        """Fetched on first use, since it lists every member."""
        return self._fetch_manifest()

    @property
    def metrics(self) -> dict[str, Any]:
        """The weighted mean of each metric that members reported."""
        return self.manifest.metrics

    def _declared(self) -> tuple[TensorSpec, ...]:
        return self.manifest.tensors

    def __repr__(self) -> str:
        return f"Result(task={self.task!r}, round={self.round}, format={self.format!r})"

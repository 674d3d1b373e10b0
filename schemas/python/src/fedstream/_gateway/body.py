"""Streams parts of a model's file as the bodies of requests, without a copy of the model."""

from collections.abc import Iterator
from dataclasses import dataclass

from fedstream._chunks import Content
from fedstream._errors import invalid
from fedstream._progress import Progress

_PIECE_BYTES = 1 << 18


class Source:
    """Reads on where it stopped, so that a tensor is not fetched from its device for each part."""

    def __init__(self, content: Content, size: int, progress: Progress) -> None:
        self._content = content
        self._size = size
        self._progress = progress
        self._rewind()

    def between(self, start: int, end: int) -> Iterator[memoryview]:
        if start < self._position:
            self._rewind()
        while self._position < start:
            self._take(start - self._position)
        while self._position < end:
            yield self._take(min(end - self._position, _PIECE_BYTES))
            self._progress(self._position, self._size)

    def _rewind(self) -> None:
        self._blocks = iter(self._content())
        self._block = memoryview(b"")
        self._position = 0

    def _take(self, most: int) -> memoryview:
        while not self._block:
            if (block := next(self._blocks, None)) is None:
                raise invalid("the model has changed while it was being sent")
            self._block = block
        piece, self._block = self._block[:most], self._block[most:]
        self._position += len(piece)
        return piece


@dataclass(frozen=True)
class Body:
    """Its length becomes the Content-Length."""

    source: Source
    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start

    def __iter__(self) -> Iterator[memoryview]:
        return self.source.between(self.start, self.end)

"""Keeps clients of Kafka or HTTP warm, and lends each to one thread at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, LifoQueue
from typing import Generic, TypeVar

T = TypeVar("T")


class Pool(Generic[T]):
    def __init__(self, create: Callable[[], T], dispose: Callable[[T], object]) -> None:
        self._create = create
        self._dispose = dispose
        self._idle: LifoQueue[T] = LifoQueue()

    @contextmanager
    def borrow(self) -> Iterator[T]:
        """An item whose borrower fails is in an unknown state, and is not lent again."""
        item = self._take()
        if item is None:
            item = self._create()
        try:
            yield item
        except BaseException:
            self._dispose(item)
            raise
        self._idle.put(item)

    def close(self) -> None:
        while (item := self._take()) is not None:
            self._dispose(item)

    def _take(self) -> T | None:
        try:
            return self._idle.get_nowait()
        except Empty:
            return None

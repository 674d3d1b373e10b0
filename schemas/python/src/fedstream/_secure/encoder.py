"""Turns one model into words, a page at a time. It never clamps a value."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fedstream._errors import FedstreamError, invalid
from fedstream._protos import Proto
from fedstream._secure.fixed_point import WIDE_WORDS, FixedPoint, Words, put_wide_products
from fedstream._secure.sources import Source

_Changes = NDArray[np.float64]

_PAGE = 1 << 14  # Stays in a core's cache until it is masked and hashed.


class Encoder:
    """For one thread."""

    def __init__(self, start: Proto, fixed_point: FixedPoint, sources: Sequence[Source]) -> None:
        self.words = sum(len(s) * (1 if s.is_float else WIDE_WORDS) for s in sources)
        self._start = start
        self._fixed_point = fixed_point
        self._sources = sources
        self._page = np.empty(_PAGE, np.float64)

    def encode(self, units: int, out: Words) -> Iterator[Words]:
        """Fills `out` from its start, and yields each stretch of it once that is filled."""
        clip = self._clip_factor() if self._start.privacy.HasField("clip_norm") else None
        for source in self._sources:
            if source.is_float:
                yield from self._floats(source, units, clip, out)
                out = out[len(source) :]
            else:
                yield from self._integers(source, units, out)
                out = out[len(source) * WIDE_WORDS :]

    def _clip_factor(self) -> float:
        squared = 0.0
        for source in (source for source in self._sources if source.is_float):
            for _, changes in self._changes(source):
                with np.errstate(all="ignore"):
                    squared += float(np.square(changes, out=changes).sum())
            if not math.isfinite(squared):
                raise invalid(
                    f"{_name(source)} holds NaN, an infinity, or values too large to clip"
                )
        norm: float = self._start.privacy.clip_norm
        return min(1.0, norm / math.sqrt(squared)) if squared else 1.0

    def _floats(
        self, source: Source, units: int, clip: float | None, out: Words
    ) -> Iterator[Words]:
        point = self._fixed_point
        steps = point.steps_in(point.units(1) if source.declared.summed else units)
        for page, changes in self._changes(source):
            if clip is not None:
                changes *= clip
            if not (-point.bound <= changes.min() and changes.max() <= point.bound):
                raise self._beyond_bound(source, page, changes)
            changes *= steps
            # The cast goes toward 0, so that rounding takes no clipped change beyond the norm.
            out[page] = np.rint(changes, out=changes) if clip is None else changes
            yield out[page]

    def _integers(self, source: Source, units: int, out: Words) -> Iterator[Words]:
        # Noise does not cover integers, so they keep the base's values, and stay at the site.
        is_withheld = self._start.privacy.noise_multiplier > 0
        factor = 0 if is_withheld else 1 if source.declared.summed else units
        for page in _pages(source):
            words = out[page.start * WIDE_WORDS : page.stop * WIDE_WORDS]
            put_wide_products(source.model[page], factor, words)
            yield words

    def _changes(self, source: Source) -> Iterator[tuple[slice, _Changes]]:
        """Each is valid only until the next is asked for."""
        signs = _signs_of_infinities(source)
        for page in _pages(source):
            changes = self._page[: page.stop - page.start]
            with np.errstate(all="ignore"):
                changes[:] = source.model[page]
                if signs is not None:
                    self._check_infinities(source, page, changes, signs[page])
                if source.base is not None:
                    changes -= source.base[page]
            if signs is not None:
                changes[signs[page] != 0] = 0
            yield page, changes

    def _check_infinities(
        self, source: Source, page: slice, values: _Changes, signs: NDArray[np.int8]
    ) -> None:
        expected = np.copysign(math.inf, signs)
        wrong = (signs != 0) & (values != expected)
        if self._start.deltas:
            wrong &= (values != 0) & ~np.isnan(values)
        if wrong.any():
            at = int(wrong.argmax())
            raise invalid(
                f"{_name(source)} holds {values[at]} at element {page.start + at}, "
                f"where the round has {expected[at]}"
            )

    def _beyond_bound(self, source: Source, page: slice, changes: _Changes) -> FedstreamError:
        bound = self._fixed_point.bound
        at = int(np.argmin(np.abs(changes) <= bound))
        verb = "holds" if source.base is None or not math.isfinite(changes[at]) else "changes by"
        return invalid(
            f"{_name(source)} {verb} {changes[at]} at element {page.start + at}, "
            f"and the policy's bound is {bound:g}"
        )


def _pages(source: Source) -> Iterator[slice]:
    return (slice(at, min(at + _PAGE, len(source))) for at in range(0, len(source), _PAGE))


def _signs_of_infinities(source: Source) -> NDArray[np.int8] | None:
    if not (runs := source.declared.infinities):
        return None
    signs, end = np.zeros(len(source), np.int8), 0
    for finite, infinite in zip(runs[::2], runs[1::2], strict=False):
        begin, end = end + finite, end + finite + abs(infinite)
        signs[begin:end] = -1 if infinite < 0 else 1
    return signs


def _name(source: Source) -> str:
    return f"tensor {source.declared.name!r}"

"""How a policy turns numbers into words whose sum over its whole roster cannot overflow."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedstream._errors import invalid
from fedstream._protos import Proto

Words = NDArray[np.int64]

WORD = np.dtype("<i8")
WIDE_WORDS = 3

_LIMB_BITS = 42
_SUM_BITS = 62
_PRECISION_BITS = 24
_DOUBLE_BITS = 53
_MAX_TOTAL_WEIGHT = 2**40
_MIN_BOUND = 1e-9


@dataclass(frozen=True)
class FixedPoint:
    """Floats count in steps of 2^`step_exponent`, and weights in units of 2^-`weight_bits`."""

    bound: float
    step_exponent: int
    weight_bits: int

    @classmethod
    def of(cls, policy: Proto) -> "FixedPoint":
        if not _MIN_BOUND <= (bound := policy.bound) < math.inf:
            raise invalid(f"the bound must be finite and at least 1e-9, but is {bound}")
        total = sum(math.ceil(site.max_weight) for site in policy.roster)
        if total > _MAX_TOTAL_WEIGHT:
            raise invalid("the sites' maxWeight adds up to more than 2^40")
        exponent = math.frexp(math.nextafter(bound, 0))[1] + (total - 1).bit_length() - _SUM_BITS
        if exponent > -_PRECISION_BITS:
            raise invalid(
                f"its bound and its sites' total maxWeight make a step of 2^{exponent}, "
                "and the limit is 2^-24: lower one of them"
            )
        return cls(bound, exponent, _DOUBLE_BITS - total.bit_length())

    def units(self, weight: float) -> int:
        """Raises if it is too small to keep 24 bits, of itself and of what it multiplies."""
        exact = math.ldexp(weight, self.weight_bits)
        is_coarse = abs(round(exact) - exact) > math.ldexp(exact, -_PRECISION_BITS)
        if is_coarse or weight < math.ldexp(1, self.step_exponent + _PRECISION_BITS):
            raise invalid(
                f"the weight {weight} is too small for the policy's step: "
                "use whole numbers, such as counts of examples"
            )
        return round(exact)

    def steps_in(self, units: int) -> float:
        """How many steps a change of 1 makes, at that weight."""
        return math.ldexp(units, -self.weight_bits - self.step_exponent)


def wide(value: int) -> list[int]:
    mask = (1 << _LIMB_BITS) - 1
    return [value & mask, value >> _LIMB_BITS & mask, value >> 2 * _LIMB_BITS]


def put_wide_products(values: NDArray[Any], factor: int, out: Words) -> None:
    """As `wide(value * factor)` for each. Digits of half a limb keep every product in a word."""
    bits = _LIMB_BITS // 2
    mask = (1 << bits) - 1
    whole = values.astype(np.uint64 if values.dtype.kind == "u" else np.int64)
    digits = [(whole >> whole.dtype.type(bits * i)).astype(np.int64) for i in range(4)]
    columns = np.zeros((2 * WIDE_WORDS, len(values)), np.int64)
    for i, digit in enumerate(digits):
        unsigned_below_the_top = digit & mask if i < 3 else digit
        for j in range(3):
            columns[i + j] += unsigned_below_the_top * (factor >> bits * j & mask)
    for i in range(4):
        columns[i + 1] += columns[i] >> bits
        columns[i] &= mask
    out.reshape(-1, WIDE_WORDS)[:] = (columns[::2] + (columns[1::2] << bits)).T

"""The few numbers that are masked beside a site's values.

1 | weight | for each metric: its weight, and three words of that weight times its value
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from fedstream._errors import invalid
from fedstream._secure.fixed_point import WIDE_WORDS, WORD, Words, wide

_METRIC_SCALE = 2**32
_METRIC_BOUND = 2**40


def checked_metrics(listed: Sequence[str], given: Mapping[str, object]) -> dict[str, float]:
    metrics = {}
    for name, value in given.items():
        if name not in listed:
            raise invalid(f"the policy has no metric {name!r}, and only its metrics can be masked")
        if not isinstance(value, int | float):
            raise invalid(f"the metric {name!r} is a list, and only single numbers can be masked")
        if not abs(value) <= _METRIC_BOUND:
            raise invalid(f"the metric {name!r} is {value:g}, and the limit is 2^40")
        metrics[name] = float(value)
    return metrics


def tally_of(
    listed: Sequence[str], units: int, metric_units: int, metrics: Mapping[str, float]
) -> Words:
    words = [1, units]
    for name in listed:
        if name in metrics:
            product = Fraction(metrics[name]) * metric_units * _METRIC_SCALE
            words += [metric_units, *wide(round(product))]
        else:
            words += [0] * (1 + WIDE_WORDS)
    return np.array(words, WORD)

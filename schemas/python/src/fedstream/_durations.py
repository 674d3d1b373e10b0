"""Reads a length of time, as the command line does."""

import math
import re
from datetime import timedelta
from typing import SupportsFloat

from fedstream._errors import invalid

Duration = float | timedelta | str
"""Seconds, a `timedelta`, or text such as `"500ms"`, `"30s"`, `"10m"`, `"2h"` or `"1d"`."""

_FORM = re.compile(r"(-?[0-9]{1,12}(?:\.[0-9]{1,9})?) *([a-z]*)")
_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}


def seconds(what: str, given: object) -> float:
    """The caller checks the range."""
    number = math.nan
    if isinstance(given, timedelta):
        number = given.total_seconds()
    elif isinstance(given, str):
        text = given.strip().lower()
        if (form := _FORM.fullmatch(text)) and form[2] in _SECONDS:
            number = float(form[1]) * _SECONDS[form[2]]
        elif text == "inf":
            number = math.inf
    elif isinstance(given, SupportsFloat) and not isinstance(given, bool):
        number = float(given)
    if math.isnan(number):
        raise invalid(f"{what} must be in seconds, or as in '10m' or '2h', but is {given!r}")
    return number

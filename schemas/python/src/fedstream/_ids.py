"""The names of tasks, rounds and clients."""

import operator
import re
from dataclasses import dataclass

from fedstream._errors import invalid

_MAX_ID_BYTES = 256


def checked_id(what: str, text: str) -> str:
    if not isinstance(text, str):
        raise invalid(f"{what} must be a str, but is {text!r}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise invalid(f"{what} is not UTF-8 text") from None
    if not 0 < size <= _MAX_ID_BYTES:
        raise invalid(f"{what} must have 1 to {_MAX_ID_BYTES} bytes, but has {size}")
    return text


def checked_task(task: str) -> str:
    return checked_id("the task name", task)


def checked_digest(what: str, text: str) -> str:
    digest = text.strip().lower() if isinstance(text, str) else ""
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise invalid(f"{what} must be a SHA-256 of 64 hex digits, but is {text!r}")
    return digest


@dataclass(frozen=True)
class RoundId:
    task: str
    number: int

    @classmethod
    def checked(cls, task: str, number: int) -> "RoundId":
        if not hasattr(number, "__index__") or not 0 <= number < 2**63:
            raise invalid(f"a round's number must be an int from 0 to 2^63 - 1, but is {number!r}")
        return cls(checked_task(task), operator.index(number))

    def __str__(self) -> str:
        return f"round {self.number} of task {self.task!r}"

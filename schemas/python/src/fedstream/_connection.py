"""Where a cluster is, and how to reach it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fedstream._durations import seconds
from fedstream._errors import invalid


@dataclass(frozen=True)
class Connection:
    """Settings only: it opens nothing, and may be pickled or shared.

    `bootstrap` lists brokers as `host:port,host:port`. `timeout` is the longest wait, in seconds,
    for a broker, an answer, a receipt or an outcome, and the longest stall of a transfer. `kafka`
    holds librdkafka settings. With a `journal` folder, a send that was interrupted skips the chunks
    that Kafka has acknowledged.
    """

    bootstrap: str
    prefix: str = "fedstream"
    timeout: float = 60.0
    kafka: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    journal: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.bootstrap, str) or not self.bootstrap.strip():
            raise invalid(f"bootstrap must be as in '127.0.0.1:9092', but is {self.bootstrap!r}")
        if not isinstance(self.journal, str | os.PathLike | None):
            raise invalid(f"the journal must be a folder's path, but is {self.journal!r}")
        object.__setattr__(self, "timeout", seconds("the timeout", self.timeout))
        if not self.timeout > 0:
            raise invalid(f"the timeout must be above 0 seconds, but is {self.timeout}")

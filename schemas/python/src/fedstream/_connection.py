"""Where a cluster is, and how to reach it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fedstream._durations import seconds
from fedstream._errors import invalid
from fedstream._login import checked_token, checked_url, is_url


@dataclass(frozen=True)
class Connection:
    """Settings only: it opens nothing, and may be pickled or shared.

    `bootstrap` is a gateway's URL, or lists brokers as `host:port,host:port`. `timeout` is the
    longest wait, in seconds, for a server, an answer, a receipt or an outcome, and the longest
    stall of a transfer.

    A gateway needs a `token`. `ca` is a PEM file with the only authorities to trust for it.

    For brokers, `kafka` holds librdkafka settings. With a `journal` folder, a send that was
    interrupted skips the chunks that Kafka has acknowledged; a gateway does so without one.
    With either, that folder keeps what topK compression carries over across a restart.
    """

    bootstrap: str
    prefix: str = "fedstream"
    timeout: float = 60.0
    kafka: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    journal: str | os.PathLike[str] | None = None
    token: str | None = field(default=None, repr=False, kw_only=True)
    ca: str | os.PathLike[str] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.bootstrap, str) or not self.bootstrap.strip():
            raise invalid(f"bootstrap must be as in '127.0.0.1:9092', but is {self.bootstrap!r}")
        if not isinstance(self.journal, str | os.PathLike | None):
            raise invalid(f"the journal must be a folder's path, but is {self.journal!r}")
        if not isinstance(self.ca, str | os.PathLike | None):
            raise invalid(f"ca must be a PEM file's path, but is a {type(self.ca).__name__}")
        if is_url(self.bootstrap):
            object.__setattr__(self, "bootstrap", checked_url(self.bootstrap))
            object.__setattr__(self, "token", checked_token(self.token))
            if self.kafka:
                raise invalid("a gateway takes a token and a CA file, and no Kafka settings")
        elif self.token is not None or self.ca is not None:
            raise invalid("a token and a CA file are for a gateway, whose URL starts with https://")
        object.__setattr__(self, "timeout", seconds("the timeout", self.timeout))
        if not self.timeout > 0:
            raise invalid(f"the timeout must be above 0 seconds, but is {self.timeout}")

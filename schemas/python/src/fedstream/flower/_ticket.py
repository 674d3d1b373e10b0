"""What a training instruction tells the mod."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

_RESERVED = "fedstream."


@dataclass(frozen=True)
class Ticket:
    """Where a node's update belongs. It holds no credentials, since every node reads it."""

    task: str
    round: int
    weight_key: str
    bootstrap: str
    prefix: str
    secure: bool = False

    def to_config(self) -> dict[str, str | int]:
        return {_RESERVED + name: value for name, value in asdict(self).items()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Ticket | None":
        if _RESERVED + "task" not in config:
            return None
        names = (field.name for field in fields(cls) if _RESERVED + field.name in config)
        return cls(**{name: config[_RESERVED + name] for name in names})


def without_ticket(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if not key.startswith(_RESERVED)}

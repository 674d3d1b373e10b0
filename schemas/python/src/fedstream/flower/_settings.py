"""Reads settings from Flower's run config or node config, and then from the environment."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flwr.common.config import get_fused_config
from flwr.serverapp import Grid

from fedstream._connection import Connection
from fedstream._durations import seconds
from fedstream._errors import invalid

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

SERVER_DEFAULTS = Connection("127.0.0.1:9092", timeout=600)  # Outlasts a restart of fedstream.


class Settings:
    """The setting `kafka-config` is `fedstream-kafka-config`, or else `FEDSTREAM_KAFKA_CONFIG`."""

    def __init__(self, config: Mapping[str, object]) -> None:
        self._config = config

    @classmethod
    def of_run(cls, grid: Grid | None) -> "Settings":
        if grid is None:
            return cls({})
        # A strategy is given no Context, so the run config is read as Flower's runtime reads it.
        return cls({**get_fused_config(grid.run), **grid.run.override_config})

    def text(self, name: str) -> str | None:
        """None if it is absent or empty."""
        variable = "FEDSTREAM_" + name.upper().replace("-", "_")
        configured = str(self._config.get("fedstream-" + name, "")).strip()
        return configured or os.environ.get(variable, "").strip() or None

    def flag(self, name: str) -> bool | None:
        if (text := self.text(name)) is None:
            return None
        if text.lower() not in _BOOLEANS:
            raise invalid(f"fedstream-{name} must be true or false, but is {text!r}")
        return _BOOLEANS[text.lower()]

    def connection(self, defaults: Connection) -> Connection:
        return Connection(
            bootstrap=self.text("bootstrap") or defaults.bootstrap,
            prefix=self.text("prefix") or defaults.prefix,
            timeout=seconds("fedstream-timeout", self.text("timeout") or defaults.timeout),
            kafka=self._kafka(),
        )

    def _kafka(self) -> dict[str, Any]:
        if (path := self.text("kafka-config")) is None:
            return {}
        if self.text("bootstrap") is None:
            # Otherwise a site would show its credentials to any broker that the server names.
            raise invalid("fedstream-kafka-config needs fedstream-bootstrap to be set as well")
        try:
            kafka = json.loads(Path(path).expanduser().read_bytes())
        except (OSError, ValueError) as error:
            raise invalid(f"cannot read the Kafka settings in {path} as JSON: {error}") from None
        if not isinstance(kafka, dict):
            raise invalid(f"{path} must hold a JSON object of librdkafka settings")
        return kafka

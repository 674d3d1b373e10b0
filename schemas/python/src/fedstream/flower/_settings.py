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
from fedstream._login import is_url

_MAX_TOKEN_FILE_BYTES = 4096
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

NODE_DEFAULTS = Connection("127.0.0.1:9092")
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
        config = {**get_fused_config(grid.run), **grid.run.override_config}
        if str(config.get("fedstream-token", "")).strip():
            raise invalid(
                "Flower sends the run config to every node, so revoke the token in "
                "fedstream-token, and give a new one in fedstream-token-file"
            )
        return cls(config)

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
        url, bootstrap = self.text("url"), self.text("bootstrap")
        token, ca = self._token(), self.text("ca-file")
        if url is not None and bootstrap is not None:
            raise invalid("give fedstream-url or fedstream-bootstrap, and not both")
        if url is not None and not is_url(url):
            raise invalid("fedstream-url must be as in https://host:8443")
        if url is None and (token or ca):
            # Otherwise a site would show its token to any host that the server names.
            raise invalid("a token or fedstream-ca-file needs fedstream-url to be set as well")
        return Connection(
            bootstrap=url or bootstrap or defaults.bootstrap,
            prefix=self.text("prefix") or defaults.prefix,
            timeout=seconds("fedstream-timeout", self.text("timeout") or defaults.timeout),
            kafka=self._kafka(),
            token=token,
            ca=ca,
        )

    def _token(self) -> str | None:
        if (path := self.text("token-file")) is None:
            return self.text("token")
        if self.text("token") is not None:
            raise invalid("give fedstream-token-file or fedstream-token, and not both")
        try:
            with Path(path).expanduser().open("rb") as file:
                return file.read(_MAX_TOKEN_FILE_BYTES).decode(errors="replace")
        except OSError as error:
            # Not its name, which may be a token in the wrong setting.
            raise invalid(f"cannot read fedstream-token-file: {error.strerror}") from None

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

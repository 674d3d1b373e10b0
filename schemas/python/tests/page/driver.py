"""Drives one task through the gateway's API, as its operator and its sites."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np
import requests
from safetensors.numpy import save

PATIENCE = 120


def model(value: float, size: int = 2) -> bytes:
    return save({"w": np.full(size, value, np.float32)})


class Driver:
    def __init__(self, link: str, ca: Path, task: str) -> None:
        self.url, self._operator = link.split("/#token=")
        self.task = task
        self._ca = str(ca)
        self._tokens: dict[str, str] = {}

    def link(self, client: str | None = None, role: str = "site", url: str = "") -> str:
        """Signs that client in, or else the operator."""
        token = self._operator if client is None else self.token(client, role)
        return f"{url or self.url}/#{urlencode({'token': token, 'task': self.task})}"

    def token(self, client: str, role: str = "site") -> str:
        if client not in self._tokens:
            made = self.ask("POST", "invitations", json={"client": client, "role": role})
            self._tokens[client] = made.json()["token"]
        return self._tokens[client]

    def ask(
        self, method: str, path: str, token: str = "", expect: int | None = None, **options: Any
    ) -> requests.Response:
        answer = requests.request(
            method,
            f"{self.url}/v1/tasks/{quote(self.task, safe='')}/{path}",
            headers={"Authorization": f"Bearer {token or self._operator}"},
            verify=self._ca,
            timeout=PATIENCE,
            **options,
        )
        assert answer.ok if expect is None else answer.status_code == expect, answer.text
        return answer

    def start(self, number: int = 1, **fields: Any) -> None:
        tensors = [{"name": "w", "dtype": "float32", "shape": [2]}]
        base = self.ask("PUT", "models", data=model(0)).json()["sha256"]
        start = {"tensors": tensors, "base": base} | fields
        self.ask("POST", "commands", json={"round": number, "start": start})

    def await_round(self, number: int) -> None:
        answer = self.ask("GET", "", params={"after": number - 1, "wait": PATIENCE})
        assert answer.json()["openRound"] == number

    def score(self, client: str, number: int, **metrics: float) -> None:
        query = {"metrics": json.dumps(metrics)}
        self.ask("PUT", f"rounds/{number}/score", self.token(client), params=query)

    def send(
        self, client: str, number: int, body: bytes, expect: int = 200, **metrics: float
    ) -> None:
        query = {"metrics": json.dumps(metrics)}
        path = f"rounds/{number}/update"
        self.ask("PUT", path, self.token(client), expect, params=query, data=body)

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = self.ask("GET", "state").json()["state"]
        return state

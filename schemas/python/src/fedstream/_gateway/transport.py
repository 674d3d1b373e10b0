"""Reaches the job through a gateway, which keeps it to the token's task."""

from collections.abc import Callable
from typing import Any

from fedstream import _history, _progress
from fedstream._broker import Broker
from fedstream._checkpoint import Checkpoint
from fedstream._chunks import Content, measure
from fedstream._connection import Connection
from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, Refused
from fedstream._gateway.body import Body, Source
from fedstream._gateway.delivery import GatewayDelivery
from fedstream._gateway.download import download
from fedstream._gateway.failures import Failure, not_a_gateway
from fedstream._gateway.http import Http, as_errors, path_of, waiting
from fedstream._ids import RoundId
from fedstream._protos import Proto
from fedstream._reports import HistoryEntry
from fedstream._tasks import last_started
from fedstream._transport import Delivery, Invitation, Transport
from fedstream._upload import Upload

_SCORE_QUERY = ("weight", "base", "sha256", "signature", "secure")


class GatewayTransport(Transport):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._http = Http(connection)
        self._invitation: Invitation | None = None

    def close(self) -> None:
        self._http.close()
        super().close()

    def broker(self) -> Broker:
        raise FedstreamError(
            "FAILED_PRECONDITION",
            "this works on the topics, so it needs Kafka's address and not a gateway's",
        )

    def cluster_id(self) -> str:
        return self.connection.bootstrap

    @as_errors()
    def invitation(self) -> Invitation:
        if self._invitation is None:
            self._invitation = Invitation(*self._pick(self._http.get("token"), "task", "client"))
        return self._invitation

    @as_errors()
    def ask(self, command: Proto, encoded: bytes) -> Proto | None:
        """A command that is sent again with its id takes effect once, and is answered again."""
        http, deadline = self._http, self.deadline()
        path = path_of("tasks", command.task, "commands")
        body = {"data": encoded, "headers": {"Content-Type": "application/json"}}

        def attempt() -> object:
            return http.once("POST", path, http.json, params=waiting(deadline), **body)

        while True:
            try:
                return http.decode("Event", http.retrying(attempt))
            except Failure as failure:
                problem = failure.problem
                if problem.get("type") == "refused" or (problem and failure.status == 400):
                    raise Refused(failure.code, problem.get("message", failure.message)) from None
                if failure.code != "DEADLINE_EXCEEDED":
                    raise
            if deadline.passed():
                return None

    def holdups(self) -> list[str]:
        return []

    @as_errors()
    def state(self, task: str) -> Proto:
        return self._state(task, {})[1]

    def states(self) -> list[Proto]:
        state = self.state(self.invitation().task)
        return [state] if last_started(state) >= 0 else []

    @as_errors()
    def wait_for_state(
        self, task: str, condition: Callable[[Proto], bool], deadline: Deadline
    ) -> Proto | None:
        version, state = self._state(task, {})
        while not condition(state):
            if deadline.passed():
                return None
            version, state = self._state(task, {"seen": version, **waiting(deadline)})
        return state

    @as_errors()
    def find_manifest(self, round: RoundId, ended: Proto | None) -> Proto | None:
        try:
            return self._http.decode("Manifest", self._http.get(_path_in(round, "manifest")))
        except Failure as failure:
            if failure.code != "NOT_FOUND":
                raise
            return None

    @as_errors()
    def result(self, round: RoundId, sha256: str, ended: Proto | None) -> bytearray:
        return download(self._http, _path_in(round, "result"), sha256).data

    @as_errors()
    def history(self, task: str, with_sites: bool) -> list[HistoryEntry]:
        query = {"sites": "true"} if with_sites else {}
        entries = self._http.get(path_of("tasks", task, "history"), query)
        try:
            return [_history.entry_of(entry) for entry in entries]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise not_a_gateway(self._http.url) from None

    @as_errors()
    def put_model(self, task: str, content: Content, format: str) -> str:
        http, path = self._http, path_of("tasks", task, "models")
        sha256, size = measure("the model", content)
        self.invitation()  # A wrong address or token shows before the model is sent.
        with _progress.shown("sending") as progress:
            body = Body(Source(content, size, progress), 0, size)
            answer = http.retrying(lambda: http.once("PUT", path, http.json, data=body))
        if self._pick(answer, "sha256") != [sha256]:
            raise FedstreamError("DATA_LOSS", "the model has changed on its way to the gateway")
        return sha256

    @as_errors()
    def model(self, sha256: str) -> Checkpoint:
        path = path_of("tasks", self.invitation().task, "models", sha256)
        return download(self._http, path, sha256)

    @as_errors()
    def deliver(self, upload: Upload) -> Delivery:
        return GatewayDelivery(self._http, upload)

    @as_errors()
    def score(self, score: Upload, deadline: Deadline) -> Proto | None:
        http, path = self._http, path_of("tasks", score.task, "rounds", score.round, "score")
        headers = score.headers()
        query = {name: headers[name] for name in _SCORE_QUERY if name in headers}
        # Metrics may be too long for a URL.
        body = {
            "data": headers.get("metrics", "").encode(),
            "headers": {"Content-Type": "application/json"},
        }

        def attempt() -> object:
            return http.once("PUT", path, http.json, params=query | waiting(deadline), **body)

        return http.verdict(lambda: http.retrying(attempt))

    @as_errors()
    def counts_in(self, round: RoundId, started_at_ms: int, client: str) -> bool:
        try:
            receipt = self._http.verdict(lambda: self._http.get(_path_in(round, "receipt")))
        except Failure as failure:
            if failure.code != "NOT_FOUND":
                raise
            return False
        return receipt is not None and receipt.accepted

    def _state(self, task: str, query: dict[str, str]) -> tuple[str, Proto]:
        answer = self._http.get(path_of("tasks", task, "state"), query)
        version, state = self._pick(answer, "version", "state")
        return str(version), self._http.decode("TaskState", state)

    def _pick(self, answer: object, *names: str) -> list[Any]:
        if not isinstance(answer, dict) or not answer.keys() >= set(names):
            raise not_a_gateway(self._http.url)
        return [answer[name] for name in names]


def _path_in(round: RoundId, part: str) -> str:
    return path_of("tasks", round.task, "rounds", round.number, part)

"""Makes requests of a gateway, and rides out outages."""

import json
import os
import random
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from fedstream import _outages, _protos
from fedstream._connection import Connection
from fedstream._deadline import Deadline
from fedstream._errors import Timeout, invalid
from fedstream._gateway import failures
from fedstream._gateway.failures import Failure
from fedstream._pool import Pool
from fedstream._protos import Proto
from fedstream._record import Record

T = TypeVar("T")

_LONGEST_POLL_SECONDS = 25  # Below the idle limit of most proxies.
_REACH_SECONDS = 8  # A wrong address fails soon. A gateway that has answered may be restarting.
_SLACK_SECONDS = 45  # What a gateway may take to find that Kafka is away.
_LONGEST_STALL_SECONDS = 86_400  # A socket takes no infinite timeout.
_LONGEST_QUEUE_SECONDS = 3_600
_PAUSE_SECONDS = 0.5
_MAX_JSON_BYTES = 1 << 30


def path_of(*names: object) -> str:
    """A name of dots alone would be dropped from the path on its way."""
    encoded = (quote(str(name), safe="") for name in names)
    return "/".join(name + ";" if name in (".", "..") else name for name in encoded)


def waiting(deadline: Deadline) -> dict[str, str]:
    """The query that has the gateway wait, but never for longer than a proxy would."""
    return {"wait": f"{min(deadline.remaining(), _LONGEST_POLL_SECONDS):.3f}"}


@contextmanager
def as_errors() -> Iterator[None]:
    """Turns the failures that nobody has handled into the package's errors."""
    try:
        yield
    except Failure as failure:
        raise failure.error() from None


class Http:
    """Safe for many threads. An answer that is no success raises a `Failure`."""

    def __init__(self, connection: Connection) -> None:
        self.url = connection.bootstrap
        self._connection = connection
        self._sessions = Pool(self._new_session, requests.Session.close)
        self._has_answered = False

    def close(self) -> None:
        self._sessions.close()

    def get(self, path: str, query: Mapping[str, str] | None = None) -> Any:  # noqa: ANN401
        return self.retrying(lambda: self.once("GET", path, self.json, params=query))

    def retrying(self, attempt: Callable[[], T], progress: Callable[[], int] = lambda: 0) -> T:
        """Repeats after failures that may pass, until `progress` has stood for the timeout."""
        patience: Deadline | None = None
        reached = progress()
        queue = Deadline(_LONGEST_QUEUE_SECONDS)
        while True:
            try:
                return attempt()
            except Failure as failure:
                if not failure.may_pass():
                    raise
                is_queued = failure.is_full() and not queue.passed()
                if patience is not None and progress() <= reached and not is_queued:
                    _outages.report(failure.message)  # One failure may be an idle connection's.
                if patience is None or progress() > reached or is_queued:
                    limit = self._connection.timeout
                    patience = Deadline(limit if self._has_answered else min(limit, _REACH_SECONDS))
                    reached = max(reached, progress())
                pause = max(_PAUSE_SECONDS, failure.retry_after)
                if failure.retry_after > patience.remaining():
                    again = f"{failure.message}: try again in {pause} s"
                    raise Timeout(failure.code, again) from None
                if patience.passed():
                    raise patience.missed(failure.message, failure.code) from None
            # Spread out, so that sites do not return all at once.
            time.sleep(min(pause * random.uniform(1, 1.5), patience.remaining()))

    def once(
        self,
        method: str,
        path: str,
        read: Callable[[requests.Response], T],
        **options: Any,  # noqa: ANN401
    ) -> T:
        stall = min(self._connection.timeout, _LONGEST_STALL_SECONDS) + _SLACK_SECONDS
        # The library's timeout for connecting also holds while it sends the body.
        timeouts = (stall if "data" in options else _REACH_SECONDS, stall)
        try:
            with (
                self._sessions.borrow() as session,
                session.request(
                    method,
                    f"{self.url}/v1/{path}",
                    auth=self._authorize,  # As a header, a login in .netrc would replace it.
                    verify=self._trusted,  # On the session, REQUESTS_CA_BUNDLE would replace it.
                    allow_redirects=False,
                    stream=True,
                    timeout=timeouts,
                    **options,
                ) as response,
            ):
                if response.status_code < 300:
                    self._has_answered = True
                    return read(response)
                failure = failures.of_answer(self.url, response)
        except (requests.RequestException, HTTPError) as broken:
            raise failures.of_connection(self.url, broken) from None
        self._has_answered |= bool(failure.problem) or failure.may_pass()
        raise failure

    def json(self, response: requests.Response) -> Any:  # noqa: ANN401
        try:
            return json.loads(failures.read(response, _MAX_JSON_BYTES))
        except (ValueError, RecursionError):
            raise failures.not_a_gateway(self.url) from None

    def decode(self, name: str, fields: object) -> Proto:
        record = Record(b"", json.dumps(fields).encode(), {"content-type": "application/json"})
        if (message := _protos.parse(name, record)) is None:
            raise failures.not_a_gateway(self.url)
        return message

    def verdict(self, request: Callable[[], Any]) -> Proto | None:
        """The Receipt in the request's answer, which for a rejection is a problem. None for 202."""
        try:
            answer = request()
        except Failure as failure:
            if "accepted" not in failure.problem:
                raise
            answer = failure.problem
        return self.decode("Receipt", answer) if "accepted" in answer else None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._connection.token}"
        return request

    @cached_property
    def _trusted(self) -> str | bool:
        """The library would take a bad file for a broken connection."""
        variables = map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
        named = self._connection.ca or next(filter(None, variables), None)
        if named is None or not self.url.startswith("https:"):
            return True
        path = Path(named).expanduser()
        try:
            if not path.is_dir():
                ssl.create_default_context(cafile=path)
        except ssl.SSLError:
            raise invalid(f"the CA file {str(path)!r} holds no certificate in PEM") from None
        except OSError as error:
            raise invalid(f"the CA file {str(path)!r} cannot be read: {error.strerror}") from None
        return str(path)

    def _new_session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = self.url.startswith("https:")  # A proxy could read plain HTTP.
        if self._connection.ca is None:
            session.mount("https://", _SystemTrust())
        return session


class _SystemTrust(HTTPAdapter):
    """Also trusts the system's authorities, among which IT staff install their own."""

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:  # noqa: ANN401
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        return host, {**pool, "ssl_context": self._context}

"""Puts a failed request into words, and tells whether it is worth repeating."""

import json
import re
import ssl
from contextlib import suppress
from typing import Any

import requests
from urllib3.util.ssl_match_hostname import CertificateError

from fedstream._errors import FedstreamError, invalid

_PASSING = (408, 429, 502, 503, 504)
_MAX_PROBLEM_BYTES = 1 << 20
_TUNNEL_REFUSED = re.compile(r"Tunnel connection failed: (40[1357])")
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a host name and for an address.


class Failure(Exception):  # noqa: N818
    """Stays within this package: callers get its `error()`.

    `status` is 0 without an answer. `problem` is empty unless the answer is the gateway's own.
    """

    def __init__(
        self,
        code: str,
        message: str,
        status: int = 0,
        problem: dict[str, Any] | None = None,
        retry_after: int = 0,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.problem = problem or {}
        self.retry_after = retry_after

    def may_pass(self) -> bool:
        return self.status in (0, *_PASSING) and self.code != "DEADLINE_EXCEEDED"

    def is_full(self) -> bool:
        """The gateway is well, and others are sending."""
        return self.status == 503 and self.code == "RESOURCE_EXHAUSTED"

    def error(self) -> FedstreamError:
        return FedstreamError(self.code, self.message)


def of_answer(url: str, response: requests.Response) -> Failure:
    status, wait = response.status_code, response.headers.get("Retry-After", "")
    retry_after = int(wait) if re.fullmatch("[0-9]{1,9}", wait) else 0
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            problem = json.loads(read(response, _MAX_PROBLEM_BYTES))
            code, detail = str(problem["code"]), str(problem["detail"])
            return Failure(code, detail, status, problem, retry_after)
    message = f"{url} answers with HTTP status {status}"
    if status == 413:
        message += ": a proxy in front of the gateway limits the size of requests"
    elif response.is_redirect:
        message += ": a token follows no redirect, so give the gateway's own URL"
    code = "UNAVAILABLE" if status in _PASSING else "UNKNOWN"
    return Failure(code, message, status, None, retry_after)


def of_connection(url: str, failure: Exception) -> Failure | FedstreamError:
    """An error if waiting would not cure it. The outer messages are long, and may quote a proxy."""
    cause: BaseException = failure
    while not isinstance(cause, ssl.SSLError | CertificateError) and (inner := _inner(cause)):
        cause = inner
    if isinstance(cause, CertificateError) or getattr(cause, "verify_code", 0) in _WRONG_NAME:
        return FedstreamError("UNAUTHENTICATED", f"the certificate of {url} is for another name")
    if isinstance(cause, ssl.SSLCertVerificationError):
        return FedstreamError(
            "UNAUTHENTICATED",
            f"the certificate of {url} is not trusted ({cause.verify_message}): "
            "for a private authority, give its CA file",
        )
    if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
        return invalid(f"{url}, or the proxy before it, does not speak TLS")
    if isinstance(failure, ValueError):  # The gateway's own URL has been checked.
        return invalid("HTTPS_PROXY must be as in http://proxy:3128")
    if refused := _TUNNEL_REFUSED.match(str(cause)):
        return FedstreamError(
            "PERMISSION_DENIED",
            f"the proxy refuses to connect to {url}, with HTTP status {refused[1]}: "
            "check the login in HTTPS_PROXY, and that the proxy allows this port",
        )
    way = " through the proxy" if isinstance(failure, requests.exceptions.ProxyError) else ""
    words = getattr(cause, "strerror", None) or str(cause)
    return Failure("UNAVAILABLE", f"no gateway answers at {url}{way}: {words:.200}")


def not_a_gateway(url: str) -> FedstreamError:
    return FedstreamError("UNKNOWN", f"{url} does not answer as a fedstream gateway")


def read(response: requests.Response, limit: int) -> bytearray:
    body = bytearray()
    for piece in response.iter_content(1 << 16):
        body += piece
        if len(body) > limit:
            raise FedstreamError(
                "RESOURCE_EXHAUSTED", f"the gateway's answer is over the limit of {limit} bytes"
            )
    return body


def _inner(failure: BaseException) -> BaseException | None:
    held = (getattr(failure, "reason", None), *failure.args, failure.__cause__)
    return next((item for item in held if isinstance(item, BaseException)), None)

"""Checks a gateway's URL and token. No message shows either, since a URL may hold a password."""

import ipaddress
import re

from fedstream._errors import FedstreamError, invalid

_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>\[[0-9a-f:.]+]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)"
    r"(:(?P<port>[0-9]{1,5}))?(/[^\s?#\\]*)?",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{1,512}")


def is_url(address: str) -> bool:
    return address.strip().lower().startswith(("http://", "https://"))


def checked_url(address: str) -> str:
    """Without the API's own path."""
    url = _URL.fullmatch(address.strip())
    if url is None or not 0 < int(url["port"] or 1) < 2**16:
        raise invalid("a gateway's URL must be as in https://host:8443, with no login and no query")
    scheme = url["scheme"].lower()
    if scheme == "http" and not _is_loopback(url["host"]):
        raise invalid(
            f"http:// would send the token and the model unencrypted to {url['host']!r}: "
            "use https://"
        )
    origin = url[0][len(scheme) : url.end("port" if url["port"] else "host")]
    path = url[0][len(scheme + origin) :]
    return scheme + origin + path.rstrip("/").removesuffix("/v1")


def checked_token(text: object) -> str:
    if text is None:
        raise FedstreamError(
            "UNAUTHENTICATED", "a gateway needs a token, which fedstream invite makes"
        )
    token = text.replace("\ufeff", "").strip() if isinstance(text, str) else ""
    if not _TOKEN.fullmatch(token):
        raise invalid("the token must be the one word that fedstream invite printed, as a str")
    return token


def _is_loopback(host: str) -> bool:
    """Looks no name up, since another lookup could give another answer."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False

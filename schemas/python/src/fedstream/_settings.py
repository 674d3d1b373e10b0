"""The settings of the Kafka clients: our tuning, then the user's, then what must hold."""

import re
from collections.abc import Mapping
from typing import Any

from fedstream._connection import Connection
from fedstream._errors import invalid

_REQUESTS_IN_FLIGHT = 5  # Of an idempotent producer.
_SOCKET_TIMEOUT_MS = (60_000, 300_000)  # librdkafka's default, and its maximum.

# A fetch of one chunk shows progress on a slow link, and expands to little if it is compressed.
_FETCH_BOUNDS = {
    "max.partition.fetch.bytes": 1 << 20,
    "fetch.max.bytes": 1 << 20,
    "receive.message.max.bytes": 32 << 20,  # Also the most that a zstd batch may expand to.
}

_JAAS_MODULE = re.compile(r"\s*\S*\b(Plain|Scram)LoginModule\s")
_JAAS_OPTION = re.compile(r"""\b(\w+)\s*=\s*(["'])((?:\\.|(?!\2)[^\\])*)\2""")


def producer_settings(connection: Connection) -> dict[str, Any]:
    tuning = {
        "enable.idempotence": True,
        "linger.ms": 0,
        "queue.buffering.max.kbytes": 32 * 1024,
        # librdkafka would count the wait in its queue. The broker's `write` measures stalls.
        "message.timeout.ms": 0,
        # Java's, so that one client's uploads share a partition whichever library sends them.
        "partitioner": "murmur2_random",
    }
    return _layered(connection, tuning, {"acks": "all", "delivery.report.only.error": False})


def consumer_settings(connection: Connection, fetch_wait_ms: int) -> dict[str, Any]:
    tuning = {
        "group.id": f"{connection.prefix}.reader",  # The library demands one. It is never joined.
        "fetch.wait.max.ms": fetch_wait_ms,
        "fetch.queue.backoff.ms": 10,
        "fetch.error.backoff.ms": 100,
        "queued.max.messages.kbytes": 16 * 1024,
    }
    # librdkafka checks these against each other, so a user who sets one has a free hand.
    if connection.kafka.keys().isdisjoint([*_FETCH_BOUNDS, "message.max.bytes"]):
        tuning |= _FETCH_BOUNDS
    required = {
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
    }
    return _layered(connection, tuning, required)


def admin_settings(connection: Connection) -> dict[str, Any]:
    return _layered(connection, {}, {})


def _layered(
    connection: Connection, tuning: dict[str, Any], required: dict[str, Any]
) -> dict[str, Any]:
    # A request's time runs while those before it are still on their way.
    shortest, longest = _SOCKET_TIMEOUT_MS
    request_ms = min(max(_REQUESTS_IN_FLIGHT * connection.timeout * 1000, shortest), longest)
    return {
        "socket.timeout.ms": int(request_ms),
        "log_level": 0,  # librdkafka would write every reconnection to stderr.
        "reconnect.backoff.ms": 20,  # Half of it also passes between a client's first connections.
        "reconnect.backoff.max.ms": 1000,
        "socket.nagle.disable": True,
        "socket.keepalive.enable": True,
        "enable.metrics.push": False,
        **tuning,
        **_without_jaas(connection.kafka),
        **required,
        "allow.auto.create.topics": False,
        "bootstrap.servers": connection.bootstrap,
    }


def _without_jaas(given: Mapping[str, Any]) -> dict[str, Any]:
    """Takes a name and a password as Java's clients do, since brokers' manuals give them so."""
    settings = dict(given)
    if (jaas := settings.pop("sasl.jaas.config", None)) is None:
        return settings
    options = {m[1]: re.sub(r"\\(.)", r"\1", m[3]) for m in _JAAS_OPTION.finditer(str(jaas))}
    if not _JAAS_MODULE.match(str(jaas)) or not {"username", "password"} <= options.keys():
        raise invalid(
            "sasl.jaas.config must give PLAIN or SCRAM a quoted username and password: "
            "for other logins, use librdkafka's own sasl settings"
        )
    return {"sasl.username": options["username"], "sasl.password": options["password"], **settings}

"""Chooses the transport that a connection names."""

from fedstream._connection import Connection
from fedstream._gateway.transport import GatewayTransport
from fedstream._kafka_transport import KafkaTransport
from fedstream._login import is_url
from fedstream._transport import Transport


def transport_for(connection: Connection) -> Transport:
    return (GatewayTransport if is_url(connection.bootstrap) else KafkaTransport)(connection)

"""Carries Flower's messages, in its own protobuf form, over loopback TCP.

SecAgg+ needs whole messages, which the streaming transport of `start_server` cannot carry. A
SuperLink can, but its nodes poll every 3 s and start a process for each message. This link does
neither, so it flatters Flower.
"""

import socket
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from flwr.app import Message
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.message_pb2 import Message as ProtoMessage

LENGTH_BYTES = 8


class Link:
    """One end of a connection."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self._input = connection.makefile("rb")

    def send(self, message: Message) -> None:
        body = message_to_proto(message).SerializeToString()
        self._connection.sendall(len(body).to_bytes(LENGTH_BYTES, "big"))
        self._connection.sendall(body)

    def receive(self) -> Message:
        length = int.from_bytes(self._read(LENGTH_BYTES), "big")
        return message_from_proto(ProtoMessage.FromString(self._read(length)))

    def _read(self, length: int) -> bytes:
        if len(data := self._input.read(length)) < length:
            raise ConnectionError("the other process has gone")
        return data


class LinkGrid:
    """As much of a `Grid` as SecAgg+ calls. The nodes are dealt out among the links."""

    def __init__(self, links: list[Link]) -> None:
        self._links = links

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        shares: list[list[Message]] = [[] for _ in self._links]
        for message in messages:
            shares[message.metadata.dst_node_id % len(shares)].append(message)
        with ThreadPoolExecutor(len(shares)) as pool:
            return [reply for share in pool.map(exchange, self._links, shares) for reply in share]


def exchange(link: Link, messages: list[Message]) -> list[Message]:
    replies = []
    for message in messages:
        link.send(message)
        replies.append(link.receive())
    return replies

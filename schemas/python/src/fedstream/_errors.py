"""What the package raises."""

# ruff: noqa: N818


class FedstreamError(Exception):
    """Any failure. `code` is the name of a gRPC status code, and `message` gives the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in self.message)
        return f"{printable} ({self.code})"


class Refused(FedstreamError):
    """A command was refused, by the job or before it was sent, and nothing changed."""


class RoundAborted(FedstreamError):
    """The round ended without a result. Its manifest has the details."""


class Timeout(FedstreamError, TimeoutError):
    """The time ran out. A command or an update that Kafka has will still take effect."""


def invalid(message: str) -> FedstreamError:
    return FedstreamError("INVALID_ARGUMENT", message)

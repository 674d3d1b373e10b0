"""What the package raises."""

# ruff: noqa: N818

from fedstream._reports import Receipt


class FedstreamError(Exception):
    """Any failure. `code` is the name of a gRPC status code, and `message` gives the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{printable(self.message)} ({self.code})"


class Refused(FedstreamError):
    """A command was refused, by the job or before it was sent, and nothing changed."""


class Rejected(FedstreamError):
    """The job has rejected a turn's update or score. `receipt.cause` says why."""

    def __init__(self, code: str, message: str, receipt: Receipt) -> None:
        super().__init__(code, message)
        self.args = (code, message, receipt)  # For pickle.
        self.receipt = receipt


class RoundAborted(FedstreamError):
    """The round ended without a result. Its manifest has the details."""


class Timeout(FedstreamError, TimeoutError):
    """The time ran out. A command or an update that Kafka has will still take effect."""


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def invalid(message: str) -> FedstreamError:
    return FedstreamError("INVALID_ARGUMENT", message)

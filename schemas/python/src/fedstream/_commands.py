"""Sends commands to the job, and waits for their answers."""

import uuid
from collections.abc import Mapping

from fedstream import _fields, _packing, _protos, _stalls
from fedstream._errors import FedstreamError, Refused, Timeout, invalid
from fedstream._from_proto import report_of
from fedstream._ids import RoundId
from fedstream._protos import Proto
from fedstream._reports import RoundReport
from fedstream._transport import Transport


class Commands:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def ask(self, round: RoundId | str, kind: str, fields: Mapping[str, object]) -> Proto:
        """Returns the answering Event, and raises a refusal with the job's code and words.

        `round` is a task's name for a command that needs no round. If the command asks for a
        report, one that says why the answer is held up will do.
        """
        return self._explaining(round, _command(kind, fields))

    def start(self, round: RoundId, start: Proto) -> Proto:
        command = _protos.empty("Command")
        command.start.CopyFrom(start)
        _packing.pack(command.start)
        return self._explaining(round, command)

    def quick_report(self, round: RoundId) -> RoundReport | None:
        """None unless the job gives it within seconds."""
        try:
            command = _command("status", {"report": True})
            return report_of(Commands(self._transport.impatient)._send(round, command))
        except FedstreamError:
            return None

    def _explaining(self, round: RoundId | str, command: Proto) -> Proto:
        try:
            return self._send(round, command)
        except Timeout as timeout:
            if timeout.code != "DEADLINE_EXCEEDED":
                raise
            raise _stalls.explained(timeout, self._transport) from None

    def _send(self, round: RoundId | str, command: Proto) -> Proto:
        kind = command.WhichOneof("kind")
        command.command_id = uuid.uuid4().hex
        command.task = task = round if isinstance(round, str) else round.task
        subject = f"task {task!r}" if isinstance(round, str) else round
        if isinstance(round, RoundId):
            command.round = round.number
        value = _protos.to_json(command)
        if len(value) > (limit := _packing.MAX_COMMAND_BYTES):
            raise invalid(f"the {kind} command has {len(value)} bytes, and the limit is {limit}")
        if (event := self._transport.ask(command, value)) is None:
            silence = f"the job has not answered the {kind} command for {subject}"
            raise self._transport.deadline().missed(silence)
        return event

    def was_started(self, round: RoundId) -> bool:
        """False too for a round so old that the job has forgotten it."""
        try:
            self.ask(round, "status", {})
        except Refused as refusal:
            if refusal.code != "NOT_FOUND":
                raise
            return False
        return True


def _command(kind: str, fields: Mapping[str, object]) -> Proto:
    command = _protos.empty("Command")
    getattr(command, kind).SetInParent()
    _fields.fill(getattr(command, kind), fields.items())
    return command

"""Sends commands to the job, and waits for their answers."""

import uuid
from collections.abc import Mapping

from fedstream import _fields, _packing, _protos, _stalls
from fedstream._broker import Broker
from fedstream._errors import FedstreamError, Refused, Timeout, invalid
from fedstream._from_proto import report_of
from fedstream._ids import RoundId
from fedstream._protos import Proto
from fedstream._record import Record
from fedstream._reports import RoundReport


class Commands:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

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
            return report_of(Commands(self._broker.impatient)._send(round, command))
        except FedstreamError:
            return None

    def _explaining(self, round: RoundId | str, command: Proto) -> Proto:
        try:
            return self._send(round, command)
        except Timeout as timeout:
            if timeout.code != "DEADLINE_EXCEEDED":
                raise
            raise _stalls.explained(timeout, self._broker) from None

    def _send(self, round: RoundId | str, command: Proto) -> Proto:
        kind = command.WhichOneof("kind")
        command.command_id = command_id = uuid.uuid4().hex
        command.task = task = round if isinstance(round, str) else round.task
        subject = f"task {task!r}" if isinstance(round, str) else round
        if isinstance(round, RoundId):
            command.round = round.number
        value = _protos.to_json(command)
        if len(value) > (limit := _packing.MAX_COMMAND_BYTES):
            raise invalid(f"the {kind} command has {len(value)} bytes, and the limit is {limit}")
        record = Record(task.encode(), value, {"content-type": "application/json"})
        cursor = self._broker.end_of("events")
        [(_, offset)] = self._broker.write("commands", [record])

        def answer(candidate: Record) -> Proto | None:
            event = _protos.parse("Event", candidate)
            if event is None:
                return None
            # The refusal of a command that the job could not parse has only the offset.
            at_offset = event.HasField("command_offset") and event.command_offset == offset
            stands_in = command.status.report and event.report.waiting_command_id == command_id
            is_refusal = at_offset and event.type == "refused"
            return event if is_refusal or stands_in or event.command_id == command_id else None

        deadline = self._broker.deadline()
        event = self._broker.wait("events", cursor, answer, deadline)
        if event is None:
            raise deadline.missed(f"the job has not answered the {kind} command for {subject}")
        if event.type == "refused":
            raise Refused(_protos.enum_name(event, "code"), event.message)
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

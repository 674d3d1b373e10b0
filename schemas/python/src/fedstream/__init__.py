"""Drives fedstream's rounds, and sends updates to them. Only the names below are public."""

from fedstream._checkpoint import Checkpoint, CurrentModel
from fedstream._client import Client
from fedstream._connection import Connection
from fedstream._coordinator import Coordinator
from fedstream._errors import FedstreamError, Refused, Rejected, RoundAborted, Timeout
from fedstream._keys import SigningKey
from fedstream._pruning import PruneRange, Pruning
from fedstream._reports import (
    EndedRound,
    ExportOutcome,
    Finish,
    HistoryEntry,
    Manifest,
    Member,
    MissingClient,
    OpenRound,
    PrivacyAccount,
    PrivacySpent,
    Receipt,
    RoundReport,
    RoundStatus,
    Scores,
    SiteEntry,
    Study,
    TaskState,
    TaskStates,
    TensorSpec,
    UploadProgress,
)
from fedstream._result import Result
from fedstream._round import Round
from fedstream._sent import Sent
from fedstream._start import Participant
from fedstream._turn import Turn

__all__ = [
    "Checkpoint",
    "Client",
    "Connection",
    "Coordinator",
    "CurrentModel",
    "EndedRound",
    "ExportOutcome",
    "FedstreamError",
    "Finish",
    "HistoryEntry",
    "Manifest",
    "Member",
    "MissingClient",
    "OpenRound",
    "Participant",
    "PrivacyAccount",
    "PrivacySpent",
    "PruneRange",
    "Pruning",
    "Receipt",
    "Refused",
    "Rejected",
    "Result",
    "Round",
    "RoundAborted",
    "RoundReport",
    "RoundStatus",
    "Scores",
    "Sent",
    "SigningKey",
    "SiteEntry",
    "Study",
    "TaskState",
    "TaskStates",
    "TensorSpec",
    "Timeout",
    "Turn",
    "UploadProgress",
]

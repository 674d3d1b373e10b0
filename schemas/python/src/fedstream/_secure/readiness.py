"""When a site may mask for a task's open round."""

from fedstream._errors import FedstreamError
from fedstream._ids import RoundId
from fedstream._protos import Proto
from fedstream._secure.policy import Policy
from fedstream._stalls import of_holders
from fedstream._tasks import is_settled, last_started, round_in


class NeedsPolicy(FedstreamError):  # noqa: N818
    """The update must not leave the site by any other way either."""

    @classmethod
    def of(cls, task: str) -> "NeedsPolicy":
        message = f"task {task!r} is secure, so nothing is sent without its policy file"
        return cls("FAILED_PRECONDITION", message)


def is_secure(state: Proto) -> bool:
    return bool(state.open.HasField("secure") or state.open.start.resolved.policy_sha256)


def refuse_if_secure(state: Proto) -> None:
    """So that a site which has forgotten the policy does not give its update away."""
    if is_secure(state):
        raise NeedsPolicy.of(state.task)


def is_decided(state: Proto, policy: Policy) -> bool:
    """Whether a round is open to sites, and has its offers and its base, or never will have."""
    if not state.HasField("open") or state.open.secure.closed:
        return False
    is_ready = not state.open.secure.missing_offers and is_settled(state)
    return is_ready or not policy.governs(state.open.start)


def is_over(state: Proto, round: int) -> bool:
    is_closed = round_in(state, "open") == round and state.open.secure.closed
    return is_closed or round_in(state, "last_ended") >= round or last_started(state) > round


def holdup(state: Proto, round: RoundId) -> str:
    if last_started(state) < round.number:
        return f"{round} has not started"
    if missing := state.open.secure.missing_offers:
        return f"{round} has {of_holders('offer', missing)}"
    return f"the base of {round} is not there yet"

"""After a crash the job repeats older records of the tasks topic."""

from functools import reduce

from google.protobuf.json_format import ParseDict

from fedstream import _protos
from fedstream._tasks import is_between_rounds, is_finished, merge

OPEN_1 = {"open": {"round": 1}, "account": {"rounds": 1}}
ENDED_1 = {"last_ended": {"round": 1}, "newest_result": {"round": 1}, "account": {"rounds": 1}}
DELETED = {"last_ended": {"round": 1}, "deleted": True, "account": {"rounds": 1}}
OPEN_2 = {"open": {"round": 2}, "last_ended": {"round": 1}, "account": {"rounds": 2}}


def merged(*records):
    states = (ParseDict(record, _protos.empty("TaskState")) for record in records)
    return reduce(merge, states, _protos.empty("TaskState"))


def test_repeats_do_not_undo_a_deletion():
    assert merged(OPEN_1, ENDED_1, DELETED, OPEN_1, ENDED_1) == merged(DELETED)


def test_a_repeated_deletion_does_not_hide_the_next_round():
    state = merged(ENDED_1, DELETED, OPEN_2, DELETED)

    assert (state.deleted, state.open.round, state.account.rounds) == (False, 2, 2)


def test_repeats_do_not_undo_a_better_result_or_a_finish():
    first = ENDED_1 | {"study": {"round": 1}}
    second = {"last_ended": {"round": 2}, "study": {"round": 2}, "best_result": {"round": 1}}
    finished = second | {"finish": {"round": 2}}

    assert is_between_rounds(merged(OPEN_1, first))
    assert not is_between_rounds(merged(first, OPEN_2, first))
    state = merged(first, OPEN_2, second, finished, first, OPEN_2, second)
    assert (is_finished(state), state.best_result.round) == (True, 1)
    assert not is_finished(merged(finished, {"open": {"round": 3}}, finished))

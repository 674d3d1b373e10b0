"""`client.rounds` and a study's coordinator, over Kafka and through a gateway.

One thread plays every site, by asking each loop for its next turn.
"""

import math
import pickle
import signal
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import torch
from servers import PATIENCE, Link, wait_until

from fedstream import (
    Client,
    Coordinator,
    FedstreamError,
    Participant,
    Refused,
    Rejected,
    SigningKey,
    SiteEntry,
    Timeout,
)

STUDY = "turns"  # Through the gateway, since each token costs the start of a JVM.
NOISE = {"clip_norm": 10, "noise_multiplier": 0.1}


def model(value):
    return {"w": np.full(4, value, np.float32)}


def value_of(checkpoint):
    return float(checkpoint.arrays["w"][0])


def in_background(call, *arguments):
    """On a thread that does not hold up the run if the call never returns."""
    future = Future()

    def work():
        try:
            future.set_result(call(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


@pytest.fixture(autouse=True)
def time_limit(cluster):
    """The loop itself would wait for good."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(PATIENCE)
    yield
    signal.alarm(0)


class Setting:
    """A task without a model, its coordinator and its sites. Rounds count from `first`."""

    def __init__(self, task, connect, stack):
        self.task, self.connect, self._stack = task, connect, stack
        self.coordinator = stack.enter_context(Coordinator(connect("coordinator")))
        ended = self.coordinator.state(task).last_ended
        self.first = 1 if ended is None else ended.number + 1

    def start(self, rounds=None, repeat=(), **fields):
        study = rounds and {"last_round": self.first + rounds - 1, **dict(repeat)}
        fields = {"base": model(0), "reset": ["roster", "privacy"], "repeat": study} | fields
        return self.coordinator.start(self.task, self.first, model(0), **fields)

    def client(self, name, key=None):
        return self._stack.enter_context(Client(self.connect(name), name, key=key))

    def turns(self, name, key=None):
        return self.client(name, key).rounds(self.task)

    def round(self, index):
        return self.coordinator.round(self.task, self.first + index)

    def history(self, **options):
        entries = self.coordinator.history(self.task, **options)
        return [entry for entry in entries if entry.round >= self.first]


@pytest.fixture(params=["kafka", "gateway"])
def study(request, task, connection, served):
    with ExitStack() as stack:
        if request.param == "kafka":
            yield Setting(task, lambda _: connection, stack)
            return
        setting = Setting(STUDY, lambda name: served.connection(name, STUDY), stack)
        yield setting
        if (left := setting.coordinator.open_round(STUDY)) is not None:
            left.abort()
        setting.coordinator.open_round(STUDY)  # Waits until a study has finished.
        setting.coordinator.delete_task(STUDY)


def test_a_study_runs_to_its_last_round_and_knows_its_best(study, caplog):
    study.start(3, {"metric": "loss"}, goal=2, config={"epochs": 2})
    with pytest.raises(FedstreamError, match=r"no result .* has a score for 'loss' yet"):
        study.coordinator.best_model(study.task)

    def take_part(name, weight, step):
        seen = []
        for turn in study.turns(name):
            value = turn.model.state_dict()["w"][0]
            seen.append((turn.number - study.first, float(value), turn.trains, turn.config))
            loss = (value.clone().requires_grad_() - 5) ** 2
            assert turn.score({"loss": loss, "step": np.int64(step)}, np.float32(weight)).accepted
            if turn.trains:
                turn.send(model(float(value) + step), torch.tensor(weight), {"step": step})
        return seen

    sites = [in_background(take_part, *site) for site in [("a", 3, 2), ("b", 1, 4)]]
    finish = study.coordinator.wait_until_finished(study.task, timeout=PATIENCE)
    for site in sites:
        assert site.result() == [(n, n * 2.5, n < 3, {"epochs": 2}) for n in range(4)]

    assert (finish.reason, finish.round) == ("LAST_ROUND", study.first + 3)
    assert caplog.text.count(f"has finished: {finish.message} (LAST_ROUND)") == 2
    best = study.coordinator.best_model(study.task)
    assert (best.round, value_of(best)) == (study.first + 1, 5)
    assert study.client("a").best_model(study.task).sha256 == best.sha256
    state = study.coordinator.state(study.task)
    assert (state.finish, state.best_result.number, state.study.best_value) == (
        finish,
        best.round,
        0,
    )
    history = study.history(sites=True)
    assert [(e.members, e.scorers, e.scores.get("loss"), e.best, e.trains) for e in history] == [
        (2, 2, 6.25, False, True),
        (2, 2, 0, True, True),
        (2, 2, 6.25, False, True),
        (0, 0, None, False, False),
    ]
    assert history[1].sites["b"] == SiteEntry(1, 8, {"step": 4}, 1, {"loss": 0, "step": 4})
    assert study.history() == [replace(entry, message=None, sites=None) for entry in history]
    with pytest.raises(FedstreamError, match="took only scores"):
        study.round(3).result()

    caplog.clear()
    assert list(study.turns("a")) == []
    assert f"has already finished: {finish.message}" in caplog.text


def test_both_transports_give_one_history(served, coordinator):
    with ExitStack() as stack:
        study = Setting(STUDY, lambda name: served.connection(name, STUDY), stack)
        study.start(9, {"metric": "accuracy", "patience": 1}, goal=1)
        watcher = study.turns("b")
        for turn in study.turns("a"):
            next(watcher).score({"accuracy": 0.25, "by_class": [0, 0.5]})
            turn.score({"accuracy": 0.5}, weight=3)
            turn.send(model(turn.number))

        assert study.coordinator.wait_until_finished(STUDY).reason == "NO_IMPROVEMENT"
        history = study.coordinator.history(STUDY, sites=True)
        assert history == coordinator.history(STUDY, sites=True)
        assert [entry.round for entry in history if entry.best] == [study.first]
        assert history[-2].sites["b"].scores == {"accuracy": 0.25, "by_class": [0, 0.5]}
        coordinator.delete_task(STUDY)
        wait_until(lambda: coordinator.state(STUDY).deleted, "the deletion")
        assert not any(entry.best for entry in coordinator.history(STUDY))


def test_a_result_that_has_diverged_counts_as_no_better(study):
    study.start(9, {"metric": "loss", "patience": 2}, goal=1)
    losses = [1, 0.5, torch.tensor(math.nan), np.float32(math.inf)]
    for turn, loss in zip(study.turns("a"), losses, strict=True):
        turn.score({"loss": loss})
        turn.send(model(turn.number))

    assert study.coordinator.wait_until_finished(study.task).reason == "NO_IMPROVEMENT"
    assert study.coordinator.best_model(study.task).round == study.first
    assert study.round(3).manifest().scores.not_finite == 1


def test_a_site_that_restarts_joins_where_it_is_missing(study, caplog):
    study.start(2, goal=2)
    next(study.turns("a")).send(model(1))
    next(study.turns("b")).score({"loss": 1})

    restarted = in_background(next, study.turns("a"))
    wait_until(lambda: "already counts" in caplog.text or restarted.done(), "the note")
    again = next(study.turns("b"))  # Its score is no update.
    assert again.number == study.first
    assert again.score({"loss": 2}).cause == "DUPLICATE"
    assert again.send(model(3)).accepted

    assert (restarted.result().number, value_of(restarted.result().model)) == (
        study.first + 1,
        2,
    )
    manifest = study.round(0).manifest()
    assert [(scorer.client, scorer.metrics) for scorer in manifest.scorers] == [("b", {"loss": 1})]
    assert manifest.rejections == ()


def test_a_site_that_falls_behind_has_its_own_model_and_then_catches_up(study, caplog):
    study.start(9, goal=1)
    fast, slow = study.turns("a"), study.turns("b")
    for behind, base in [(0, 0), (3, 3)]:  # An uploaded base, and then a result.
        late = next(slow)
        for step in range(3):
            next(fast).send(model(behind + step + 1))
        study.round(behind + 2).result()

        assert (late.number, value_of(late.model)) == (study.first + behind, base)
        assert late.score({"loss": 1}).cause == late.send(model(9)).cause == "LATE"
    assert caplog.text.count("does not count (LATE)") == 4


def test_a_sample_trains_and_the_loop_closes_the_last_round_by_itself(study, tmp_path):
    keys = {name: SigningKey.create(tmp_path / name) for name in "ab"}
    roster = [Participant(name, public_key=key.public_key) for name, key in keys.items()]
    study.start(6, {"sample": 1}, roster=roster)
    with pytest.raises(Rejected, match=r"the score .* \(BAD_SIGNATURE\)"):
        next(study.turns("a", keys["b"])).score({"loss": 0})
    loops = {name: study.turns(name, key) for name, key in keys.items()}

    for index in range(6):
        turns = {name: next(loop) for name, loop in loops.items()}
        [drawn], [other] = ([n for n in turns if turns[n].trains is t] for t in (True, False))
        assert turns[other].score({"größe & <b>": 0.1}, weight=2.5).accepted
        with pytest.raises(Rejected, match="NOT_SAMPLED") as rejected:
            turns[other].send(model(9))
        assert pickle.loads(pickle.dumps(rejected.value)).receipt.cause == "NOT_SAMPLED"
        turns[drawn].send(model(index))
        manifest = study.round(index).manifest()
        assert [member.client for member in manifest.members] == [drawn]
        assert manifest.scores.means == {"größe & <b>": pytest.approx(0.1)}

    assert [next(loop).trains for loop in loops.values()] == [False, False]
    for rest in [in_background(list, loop) for loop in loops.values()]:
        assert rest.result() == []
    assert study.coordinator.wait_until_finished(study.task).reason == "LAST_ROUND"


@pytest.mark.parametrize("publishes", [False, True])
def test_with_noise_metrics_stay_at_the_site_unless_the_start_asks(study, publishes, connection):
    study.start(1, goal=1, privacy=NOISE, publish_metrics=publishes)
    with Coordinator(connection) as operator:
        broker = operator._transport.broker()
        cursor, headers = broker.end_of("updates"), []
        for turn in study.turns("a"):
            turn.score({"secret": 1})
            if turn.trains:
                turn.send(model(1), metrics={"secret": 2})
        broker.scan("updates", cursor, lambda record: headers.append(record.headers))

    assert sum("secret" in record.get("metrics", "") for record in headers) == 3 * publishes
    entry = study.history()[0]
    assert entry.epsilon > 0
    assert (entry.scores, entry.metrics) == (
        ({"secret": 1}, {"secret": 2}) if publishes else ({}, {})
    )


def test_a_study_is_stopped_and_continued(study):
    coordinator, task = study.coordinator, study.task
    study.start(3, goal=2, config={"rate": 0.5})
    assert coordinator.stop_study(task).reason == "STOPPED"  # Before it has a result.
    study.first = coordinator.continue_study(task).number
    turn = next(study.turns("a"))
    assert value_of(turn.model) == 0
    turn.send(model(7))
    with pytest.raises(Refused, match="still running"):
        coordinator.continue_study(task)
    with pytest.raises(Timeout, match="has not finished"):
        coordinator.wait_until_finished(task, timeout=0)

    finish = coordinator.stop_study(task)
    assert (finish.reason, finish.round) == ("STOPPED", study.first)
    assert coordinator.stop_study(task) == finish
    with pytest.raises(FedstreamError, match="names no metric"):
        coordinator.best_model(task)

    assert coordinator.continue_study(task).number == study.first + 1
    turn = next(study.turns("a"))
    assert (turn.number, value_of(turn.model), turn.config) == (study.first + 1, 7, {"rate": 0.5})
    turn.send(model(8))
    coordinator.stop_study(task)
    with pytest.raises(Refused, match="give a later last_round"):
        coordinator.continue_study(task)
    coordinator.continue_study(task, last_round=study.first + 5)
    assert value_of(next(study.turns("b")).model) == 8


def test_rounds_that_a_coordinator_drives_have_turns_too(study, caplog):
    coordinator, task = study.coordinator, study.task
    first = study.start(base=None)
    turns = study.turns("a")
    turn = next(turns)
    assert turn.model is None
    with pytest.raises(Rejected, match="WRONG_SHAPE"):
        turn.send({"w": np.zeros(5, np.float32)})
    assert turn.send(model(1)).accepted
    with pytest.raises(Refused, match="not a study"):
        coordinator.stop_study(task)
    first.complete()

    second = coordinator.start(task, study.first + 1, model(0), receipts="rejections")
    turn = next(turns)
    assert value_of(turn.model) == 1
    assert turn.score({"loss": 1}) is None
    with pytest.raises(Rejected, match="NOT_FINITE"):  # At once, or before the next turn.
        turn.send(model(math.nan))
        second.abort()
        coordinator.start(task, study.first + 2, model(0))
        next(turns)
    assert "yet to judge" not in caplog.text


def test_an_asynchronous_task_has_no_turns(study):
    study.start(goal=1, asynchronous=True)
    with pytest.raises(FedstreamError, match="is asynchronous"):
        next(study.turns("a"))
    assert study.coordinator.stop_study(study.task).reason == "STOPPED"


def test_a_mistyped_task_is_named_with_its_near_match(coordinator, site, task, caplog):
    coordinator.start(task, 1, model(0))
    hint = f"has not started (did you mean {task!r}"

    with pytest.raises(FedstreamError) as missing:
        next(site("a").rounds(task + "x", wait=0))
    assert missing.value.code == "NOT_FOUND"
    assert hint in missing.value.message

    caplog.clear()
    early = in_background(next, site("a").rounds(task + "x"))
    wait_until(lambda: hint in caplog.text, "the note")
    coordinator.start(task + "x", 1, model(0))
    assert early.result().number == 1


def test_a_mistyped_task_or_token_fails_through_a_gateway(served):
    connection = served.connection("a", STUDY)
    with Client(connection) as client, pytest.raises(FedstreamError, match=STUDY) as denied:
        next(client.rounds("turn"))
    assert denied.value.code == "PERMISSION_DENIED"
    for wrong in ({"token": connection.token[:-4] + "AAAA"}, {"ca": None}):
        with Client(replace(connection, **wrong)) as client, pytest.raises(FedstreamError) as error:
            next(client.rounds(STUDY))
        assert error.value.code == "UNAUTHENTICATED"


def test_every_call_waits_out_an_outage_beyond_the_timeout(served, caplog):
    with ExitStack() as stack:
        study = Setting(STUDY, lambda name: served.connection(name, STUDY), stack)
        link = stack.enter_context(Link(served.port, 1 << 30))
        client = stack.enter_context(Client(served.connection("a", STUDY, link.url, timeout=0.3)))

        def through_outage(call):
            client.close()
            link.is_down, attempts = True, link.refusals
            caplog.clear()
            result = in_background(call)
            # The transport alone gives up after two.
            wait_until(lambda: link.refusals > attempts + 2, "a third attempt")
            link.is_down = False
            value = result.result()
            assert caplog.text.count("waiting out an outage") == 1
            return value

        study.start(2, goal=1)
        turns = through_outage(lambda: client.rounds(STUDY))
        next(turns).send(model(1))
        turn = through_outage(lambda: next(turns))
        assert through_outage(lambda: value_of(turn.model)) == 1
        through_outage(lambda: turn.score({"loss": 1}))
        through_outage(lambda: turn.send(model(2)))
        assert value_of(study.round(1).result()) == 2
        assert study.round(1).manifest().scores.count == 1
        study.coordinator.stop_study(STUDY)
        study.coordinator.delete_task(STUDY)

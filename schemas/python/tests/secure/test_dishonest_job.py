"""Each rule that a site keeps by itself, against a job that is played here."""

import hashlib
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from consortium import HOLDERS, Consortium
from played import Holder, Job, unmasked

from fedstream import (
    Checkpoint,
    Client,
    Connection,
    FedstreamError,
    Timeout,
    _client,
    _files,
    _outages,
    _packing,
    _protos,
    _start,
)
from fedstream._secure.fixed_point import put_wide_products, wide

MODEL = {"w": np.array([1, 2, 3], np.float32)}
STEP, UNIT = 2.0 ** (6 + 12 - 62), 2 ** (53 - 12)  # Of a bound of 64, and a total weight of 2,500.


def file_of(model):
    format, content = _files.encode(model)
    data = bytearray(b"".join(map(bytes, content())))
    return Checkpoint(format, data, hashlib.sha256(data).hexdigest())


class World:
    def __init__(self, folder):
        self.consortium = Consortium(folder, "study")
        self.state, self.models, self.sent = _protos.empty("TaskState"), {}, []
        self.state.task = "study"
        self.open()

    def open(self, round=1, like=MODEL, base=None, **fields):
        self.state.ClearField("open")
        self.holders = [Holder(self.consortium, name) for name in HOLDERS]
        open = self.state.open
        open.round = round
        open.start.CopyFrom(_start.build(like, None, {"exclude": None}, fields))
        open.start.resolved.policy_sha256 = self.holders[0].policy
        self.name_base(base)
        open.secure.offers.extend(holder.offer(open) for holder in self.holders)

    def name_base(self, base):
        if base is not None:
            self.models[base.sha256], self.state.open.start.base = base, base.sha256

    def site(self, id="site-0", **options):
        given = {"key": self.consortium.keys["site-0"], "policy": self.consortium.policy}
        return Client(Connection("127.0.0.1:9", timeout=1), id, **given | options)

    def last(self):
        upload = self.sent[-1]
        return unmasked(self.holders, upload.headers()["secure"], b"".join(upload.content()))

    def refuses(self, why, call):
        before = len(self.sent)
        with pytest.raises(FedstreamError, match=why):
            call()
        assert len(self.sent) == before

    def refuses_all(self, why):
        self.refuses(why, lambda: self.site().send("study", 1, MODEL))
        self.refuses(why, lambda: self.site().send_bytes("study", 1, file_of(MODEL).data))
        self.refuses(why, lambda: next(self.site().rounds("study")))


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDSTREAM_STATE_DIR", str(tmp_path / "state"))
    world = World(tmp_path)
    monkeypatch.setattr(
        _client, "transport_for", lambda c: Job(c, world.state, world.models, world.sent)
    )
    return world


def test_only_masked_words_and_a_ticket_leave_the_site(world, caplog):
    base = file_of({"w": np.ones(3, np.float32)})
    world.open(base=base)
    metrics = {"loss": 0.25, "accuracy": float("nan")}
    assert world.site().send("study", 1, MODEL, weight=7, metrics=metrics).dropped_metrics
    assert "left out: 'accuracy'" in caplog.text
    shown = {"task", "round", "base", "secure", "sha256", "signature"}
    assert set(world.sent[0].headers()) == shown
    update = world.last()
    assert (update.words * STEP).tolist() == [0, 7, 14]
    assert update.tally == [1, 7 * UNIT, 0, 0, 0, 0, 7 * UNIT, *wide(7 * UNIT * 2**30)]
    assert (update.ticket.base, update.ticket.reports) == (base.sha256, [False, True])

    next(world.site().rounds("study")).score({"accuracy": -1, "loss": float("inf")}, weight=2)
    assert set(world.sent[1].headers()) == shown | {"type"}
    assert world.last().tally == [1, 0, 2 * UNIT, *wide(-2 * UNIT * 2**32), 0, 0, 0, 0]


def test_each_message_has_fresh_seeds_and_a_retry_the_same_bytes(world, monkeypatch):
    site, seeds = world.site(), set()
    for _ in range(2):
        site.send("study", 1, MODEL)
        seeds.update(world.last().seeds)
    assert len(seeds) == 4

    def fails_once(job, upload, deliver=Job.deliver):
        delivery = deliver(job, upload)
        if len(world.sent) == 3:
            raise FedstreamError("UNAVAILABLE", "the broker is away")
        return delivery

    monkeypatch.setattr(Job, "deliver", fails_once)
    monkeypatch.setattr(_outages, "_PAUSE_SECONDS", 0)
    next(site.rounds("study")).send(MODEL)
    first, retry = (list(upload.records([0])) for upload in world.sent[2:])
    assert first == retry


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"key": "site-1"}, "'holder-b' is not signed with the policy's key"),
        ({"key": "holder-a"}, "'holder-b' is not signed with the policy's key"),
        ({"round": 0}, "is for round 0"),
        ({"policy": "0" * 64}, "is for another policy"),
        ({"client": "site-1"}, "one offer from each"),
        ({"updates_key": b"short"}, "does not have its two keys"),
    ],
)
def test_a_forged_offer(world, changes, why):
    changes = changes | {"key": world.consortium.keys.get(changes.get("key"))}
    open = world.state.open
    open.secure.offers[1].CopyFrom(world.holders[1].offer(open, **changes))
    world.refuses_all(why)


def test_an_offered_key_that_hides_nothing(world):
    open = world.state.open
    open.secure.offers[1].CopyFrom(world.holders[1].offer(open, updates_key=bytes(32)))
    world.refuses("hides nothing", lambda: world.site().send("study", 1, MODEL))


def test_an_offer_that_is_missing_repeated_or_unreadable(world):
    secure = world.state.open.secure
    secure.offers[1].message = b"\xff"
    world.refuses_all("one offer from each")
    secure.offers[1].CopyFrom(secure.offers[0])
    world.refuses_all("one offer from each")
    del secure.offers[1]
    world.refuses_all("one offer from each")
    world.state.open.ClearField("secure")
    world.refuses_all("one offer from each")


def test_a_send_says_what_it_has_waited_for(world):
    def send(round):
        return lambda: world.site().send("study", round, MODEL)

    world.refuses("round 2 of task 'study' has not started", send(2))
    world.state.open.previous_round = 0
    world.refuses("the base of round 1 of task 'study' is not there yet", send(1))
    world.state.open.secure.missing_offers.append("holder-b")
    with pytest.raises(Timeout, match="no offer from holder 'holder-b'"):
        send(1)()
    world.state.open.secure.closed = True
    world.refuses("is closed", send(1))
    world.refuses("is closed", send(0))


def test_turns_pass_over_a_closed_round_and_wait_for_offers(world, monkeypatch, caplog):
    def lacks_offer():
        world.open(2)
        world.state.open.secure.missing_offers.append("holder-a")

    def wait(job, task, condition, deadline, wait=Job.wait_for_state):
        steps.pop(0)()
        return wait(job, task, condition, deadline)

    world.state.open.secure.closed = True
    steps = [lambda: None, lacks_offer, lambda: world.open(2)]
    monkeypatch.setattr(Job, "wait_for_state", wait)
    assert (next(world.site().rounds("study")).number, steps) == (2, [])
    assert "no offer from holder 'holder-a', so this site waits" in caplog.text
    assert [n.parent.name for n in world.consortium.folder.glob("state/answered/*/*/*")] == ["2"]


def test_another_start_than_the_holders_saw(world):
    world.state.open.start.config["rate"] = 0
    world.refuses_all("is for another Start")


def test_packed_tensors_cannot_hide_another_config(world):
    world.open(config={"rate": 1})
    start, hidden = world.state.open.start, _protos.empty("Start")
    hidden.tensors.extend(start.tensors)
    hidden.config.CopyFrom(start.config)
    start.packed_tensors = _packing.gzip.compress(hidden.SerializeToString())
    start.ClearField("tensors")
    world.site().send("study", 1, MODEL)
    start.config["rate"] = 0
    world.refuses_all("is for another Start")


@pytest.mark.parametrize(("named", "why"), [("", "without a policy"), ("0", "another policy")])
def test_a_start_without_this_policy(world, named, why):
    world.state.open.ClearField("secure")
    world.state.open.start.resolved.policy_sha256 = named
    world.refuses_all(why)


def test_a_second_start_offer_or_base_in_one_round(world):
    next(world.site().rounds("study"))  # The note comes before any training.
    world.state.newest_result.result.sha256 = "0" * 64
    world.refuses_all("already answered another Start, base or set of offers")
    world.state.ClearField("newest_result")
    world.site().send("study", 1, MODEL)
    for fields in ({}, {"goal": 3}):
        world.open(**fields)
        world.refuses_all("already answered")

    script = """
import pickle, sys, fedstream
from played import Job
state, model, options = pickle.load(sys.stdin.buffer)
state = fedstream._protos.empty("TaskState").FromString(state)
fedstream._client.transport_for = lambda connection: Job(connection, state, {}, [])
fedstream.Client(fedstream.Connection("127.0.0.1:9"), "site-0", **options).send("study", 1, model)
"""
    options = {"key": world.consortium.key_file("site-0"), "policy": world.consortium.policy}
    given = pickle.dumps((world.state.SerializeToString(), MODEL, options))
    command, here = [sys.executable, "-c", script], Path(__file__).parent
    assert (
        b"already answered"
        in subprocess.run(command, input=given, cwd=here, capture_output=True).stderr
    )


def test_where_notes_go(world, tmp_path, monkeypatch):
    def notes_in(folder, journal=None):
        connection = Connection("127.0.0.1:9", journal=journal)
        key, policy = world.consortium.keys["site-0"], world.consortium.policy
        Client(connection, "site-0", key=key, policy=policy).send("study", 1, MODEL)
        return len(list(tmp_path.glob(f"{folder}/answered/*/1/*")))

    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    assert notes_in("journal", tmp_path / "journal") == notes_in("state") == 1
    monkeypatch.delenv("FEDSTREAM_STATE_DIR")
    assert notes_in("xdg/fedstream") == 1
    monkeypatch.setenv("XDG_STATE_HOME", "")
    assert notes_in("home/.local/state/fedstream") == 1
    world.refuses("cannot note the round", lambda: notes_in("", world.consortium.policy))


def test_another_task_site_or_kind_of_round(world):
    site, other = world.site(), "policy is for task 'study', so nothing is sent to 'other'"
    world.refuses(other, lambda: site.send("other", 1, MODEL))
    world.refuses(other, lambda: site.rounds("other"))
    world.refuses("never asynchronous", lambda: site.send("study", "current", MODEL, base=0))
    world.refuses("not of 'site-1'", lambda: world.site("site-1").send("study", 1, MODEL))
    world.refuses("needs its key", lambda: world.site(key=None))
    world.refuses("no site of", lambda: world.site(key=world.consortium.keys["holder-a"]))
    world.refuses("cannot be masked", lambda: site.send_bytes("study", 1, b"x", format="flower"))
    world.state.task = "other"
    turn = next(site.rounds("study"))
    world.refuses(other, lambda: turn.send(MODEL))
    world.refuses(other, lambda: turn.score({}))


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"model": {"w": [0, -64.5, 0]}}, "holds -64.5 at element 1, and the policy's bound is 64"),
        ({"model": {"w": [0, 0, np.nan]}}, "holds nan at element 2"),
        ({"model": {"w": [np.inf, 0, 0]}}, "holds inf at element 0"),
        ({"model": {"w": [1, 2, 3]}}, r"is int64 \[3\], but the round takes float32 \[3\]"),
        ({"model": {"w": [1.0]}}, r"is float64 \[1\]"),
        ({"model": {}}, "'w' is missing"),
        ({"model": MODEL | {"v": [1]}}, "no tensor 'v'"),
        ({"weight": 0}, "must be above 0"),
        ({"weight": 501}, "maxWeight for this site is 500"),
        ({"weight": 1e-9}, "too small for the policy's step"),
        ({"metrics": {"age": 51}}, "no metric 'age'"),
        ({"metrics": {"loss": [1, 2]}}, "is a list"),
        ({"metrics": {"loss": 1e13}}, r"the limit is 2\^40"),
    ],
)
def test_nothing_is_clamped_or_left_to_a_header(world, given, why):
    site = world.site()
    world.refuses(why, lambda: site.send("study", 1, **{"model": MODEL} | given))
    if "model" not in given:
        turn = next(site.rounds("study"))
        world.refuses(why, lambda: turn.score(**{"metrics": {"loss": 1}} | given))


def test_ties_and_infinities_must_be_the_rounds(world):
    tensors = [{"name": "a", "dtype": "float32", "shape": [2], "infinities": [1, -1]}]
    tensors += [{"name": "b", "dtype": "float32", "shape": [2], "same_as": "a"}]
    world.open(like=None, tensors=tensors)
    site, good = world.site(), [1, -np.inf]
    world.refuses("ties", lambda: site.send("study", 1, {"a": good, "b": [2, -np.inf]}))
    world.refuses("the round has -inf", lambda: site.send("study", 1, {"a": [1.0, 0]}))
    site.send("study", 1, {"b": good})
    assert (world.last().words * STEP).tolist() == [1, 0]


def test_with_noise_weights_metrics_and_integers_stay_at_the_site(world):
    model = {"w": np.array([3.0, -4.0]), "count": np.array(9)}
    world.open(like=model, privacy={"clip_norm": 1, "noise_multiplier": 1})
    world.site().send("study", 1, model, weight=7, metrics={"loss": 1})
    update = world.last()
    assert update.tally == [1, UNIT] + [0] * 8
    np.testing.assert_allclose(update.words * STEP, [0.6, -0.8, 0, 0, 0])
    assert sum(word**2 for word in update.words.tolist()) <= STEP**-2


def test_the_ticket_names_the_base_that_the_site_trained_from(world):
    first, second = (file_of({"w": np.full(3, value, np.float32)}) for value in (1, 2))
    world.open(1, base=first)
    site = world.site()
    trained = site.current_model("study")
    trained.arrays["w"] += 1  # In place, so its bytes are no longer the base's.
    for sender in (site, world.site()):
        sender.send("study", 1, trained.arrays, base=trained)
        assert (world.last().words * STEP).tolist() == [1, 1, 1]

    world.open(2, base=second)
    world.refuses("pass base=", lambda: site.send("study", 2, MODEL))
    world.refuses("the base of round 2 is", lambda: site.send("study", 2, MODEL, base=trained))
    world.refuses("the base of round 2 is", lambda: site.send("study", 2, MODEL, base="none"))
    site.send("study", 2, MODEL, base=second.sha256)
    world.open(3)
    world.refuses("pass base=", lambda: site.send("study", 3, MODEL))
    site.send("study", 3, MODEL, base="none")
    assert world.last().ticket.base == "none"


def test_a_site_without_the_policy_sends_nothing(world):
    site, why = world.site(policy=None), "is secure, so nothing is sent without its policy"
    for _ in range(2):
        world.refuses(why, lambda: site.send("study", 1, MODEL))
    world.refuses(why, lambda: site.send_bytes("study", 2, b"x", format="flower"))
    world.refuses(why, lambda: next(site.rounds("study")))


def test_an_old_library_is_named(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.hpke", None)
    world.refuses("needs cryptography 47 or newer", world.site)
    world.site(policy=None)


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "uint64"])
def test_wide_products_are_exact(dtype):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(0).integers(limits.min, limits.max, 200, dtype)
    values[:3] = limits.min, limits.max, 0
    words = np.empty(3 * len(values), np.int64)
    for factor in (0, 1, 2**53 - 1, 7 * UNIT):
        put_wide_products(values, factor, words)
        assert words.tolist() == [w for value in values.tolist() for w in wide(value * factor)]

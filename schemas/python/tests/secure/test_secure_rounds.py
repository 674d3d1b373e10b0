"""Python's sites with the real job, and with Java's holders and site."""

import base64
import copy
from contextlib import ExitStack, closing

import ml_dtypes
import numpy as np
import pytest
import torch
from consortium import HOLDERS, SITES, Consortium
from played import Holder, unmasked
from safetensors.numpy import save_file
from served import LAUNCHER, run
from sklearn.datasets import load_digits
from test_training import network, train

from fedstream import Client, Coordinator, FedstreamError, TensorSpec, Timeout
from fedstream._transports import transport_for
from fedstream._upload import Envelope, Upload

WEIGHTS = (3, 200.5, 40)


@pytest.fixture
def sites(consortium, connection, served):
    """The first uses the gateway."""
    links = [served.connection(SITES[0], consortium.task)] + [connection] * 4
    with ExitStack() as stack:
        yield [
            stack.enter_context(
                Client(link, id, key=consortium.key_file(id), policy=consortium.policy)
            )
            for link, id in zip(links, SITES, strict=True)
        ]


@pytest.fixture
def aggregate(consortium, coordinator, sites):
    def of(updates, like=None, **fields):
        task, number = consortium.task, consortium.next_round(coordinator)
        round = coordinator.start(
            task, number, like, policy=consortium.policy, reset="privacy", **fields
        )
        for site, update, weight in zip(sites, updates, WEIGHTS, strict=False):
            receipt = site.send(task, number, update, weight=weight).receipt()
            assert receipt.accepted, receipt
        return round.complete().arrays

    return of


def mean(arrays, weights=WEIGHTS):
    wide = [np.asarray(a).astype(complex if np.iscomplexobj(a) else float) for a in arrays]
    return np.average(wide, 0, weights)


def test_a_cnn_learns_in_a_study_that_one_site_misses_in_each_round(
    consortium, coordinator, sites, served
):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    shares = torch.randperm(len(labels)).split([250, 300, 350, 420, 477])
    task, first, local = consortium.task, consortium.next_round(coordinator), network()
    repeat = {"last_round": first + 2, "metric": "accuracy"}
    options = {"policy": consortium.policy, "reset": "privacy", "config": {"a": [1, None, "é"]}}
    coordinator.start(task, first, base=network(), repeat=repeat, **options)
    loops = [site.rounds(task) for site in sites]

    def play(number, present):
        updates, scores, sizes = [], [], [len(shares[index]) for index in present]
        for index, size in zip(present, sizes, strict=True):
            turn, share = next(loops[index]), shares[index]
            assert turn.number == number
            local.load_state_dict(turn.model.state_dict())
            right = local.eval()(images[share]).argmax(1) == labels[share]
            scores.append(float(right.float().mean()))
            assert turn.score({"accuracy": scores[-1]}, weight=size).accepted
            if turn.trains:
                train(local.train(), images[share], labels[share])
                updates.append(copy.deepcopy(local.state_dict()))
                assert turn.send(local, weight=size, metrics={"loss": index}).accepted
        round = coordinator.round(task, number)
        if updates:
            result = round.complete()
            for name, values in result.arrays.items():
                expected = mean([update[name] for update in updates], sizes)
                expected = expected if values.dtype.kind == "f" else np.rint(expected)
                np.testing.assert_allclose(values, expected, rtol=0, atol=1e-6)
            assert result.metrics == {"loss": pytest.approx(mean(present, sizes))}
            assert result.manifest.total_weight == sum(sizes)
            members = {member.client: member.weight for member in result.manifest.members}
            assert members == {SITES[index]: 0 for index in present}
        manifest = round.manifest()
        assert sorted(manifest.holders) == list(HOLDERS)
        assert manifest.scores.means == {"accuracy": pytest.approx(mean(scores, sizes))}
        return manifest.scores.means["accuracy"]

    for absent in range(3):
        play(first + absent, [index for index in range(5) if index != absent])
    accuracy = play(first + 3, list(range(5)))
    assert accuracy > 0.8
    assert coordinator.wait_until_finished(task, timeout=120).reason == "LAST_ROUND"
    assert all(next(loop, None) is None for loop in loops)
    history = coordinator.history(task, sites=True)
    assert [entry.members for entry in history[-4:]] == [4, 4, 4, 0]
    assert history[-2].scores == {"accuracy": accuracy}
    assert max(history[-4:-1], key=lambda entry: entry.scores["accuracy"]).best
    with Coordinator(served.connection("coordinator", task)) as remote:
        assert remote.history(task, sites=True) == history
    # The holders' requests lie in the same topic, under the same task and round.
    assert (
        sites[1].wait_for_model(task, first).sha256 == sites[0].wait_for_model(task, first).sha256
    )

    assert coordinator.continue_study(task, last_round=first + 4).number == first + 4
    loops = [site.rounds(task) for site in sites]
    play(first + 4, [0, 1, 2])
    coordinator.stop_study(task)


def test_every_dtype_with_ties_infinities_and_a_sum(aggregate):
    random = np.random.default_rng(0)
    floats = ["float16", "float32", "float64", ">f4", ml_dtypes.bfloat16]
    floats += [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]

    def model():
        arrays = {str(np.dtype(d)): random.normal(size=(5, 9)).astype(d).T for d in floats}
        for dtype in integers:
            limits = np.iinfo(dtype)
            arrays[dtype] = random.integers(limits.min, limits.max, 20, dtype)
            arrays[dtype][:2] = limits.min, limits.max
        arrays["bool"] = random.random(20) < 0.5
        arrays["complex64"] = random.normal(size=8).astype(np.float32).view(np.complex64)
        arrays["mask"] = random.normal(size=150_000).astype(np.float32)  # Of several chunks.
        arrays["mask"][16_000:17_000], arrays["mask"][-1] = -np.inf, np.inf
        arrays["empty"], arrays["tied"] = np.zeros((0, 2), np.float32), arrays["float32"]
        return arrays | {"sum.a": random.normal(size=3), "sum.n": random.integers(-99, 99, ())}

    base, *updates = (model() for _ in range(4))
    like = [
        TensorSpec(name, a.dtype.name, a.shape, same_as="float32" if name == "tied" else None)
        for name, a in base.items()
    ]
    result = aggregate(updates, like, base=base, tensor_rules={"sum.*": "sum"})
    assert list(result) == list(base)
    for name, values in result.items():
        given = [update[name] for update in updates]
        if name.startswith("sum."):
            np.testing.assert_allclose(values, sum(given), rtol=0, atol=1e-12)
        elif name in integers:
            exact = sum(a.astype(object) * int(2 * w) for a, w in zip(given, WEIGHTS, strict=True))
            assert (abs(values.astype(object) * 487 - exact) <= 243).all(), name
        else:
            expected = mean(given) > 0.5 if name == "bool" else mean(given).astype(values.dtype)
            np.testing.assert_allclose(
                values.astype(complex), expected.astype(complex), rtol=0, atol=1e-12, err_msg=name
            )


def test_clipping_deltas_and_a_round_without_a_base(aggregate):
    random = np.random.default_rng(1)
    base = {"a": random.normal(size=40_000), "z": random.normal(size=6).view(complex)}
    changes = [
        {name: random.normal(0, size, a.shape).astype(a.dtype) for name, a in base.items()}
        for size in (0.001, 1, 100)
    ]
    norms = [np.linalg.norm(np.concatenate(list(change.values()))) for change in changes]
    updates = [{name: base[name] + change[name] for name in base} for change in changes]
    for deltas, sent in ((False, updates), (True, changes)):
        result = aggregate(sent, base=base, deltas=deltas, privacy={"clip_norm": 2})
        for name in base:
            clipped = [c[name] * min(1, 2 / norm) for c, norm in zip(changes, norms, strict=True)]
            np.testing.assert_allclose(result[name], base[name] + mean(clipped), rtol=0, atol=1e-12)

    whole = [{"w": np.float32([value, 64])} for value in (1, 2, 3)]
    result = aggregate(whole, whole[0], base="none", rule="sum")
    assert result["w"].tolist() == [6, 192]


def test_played_holders_open_javas_ticket_and_are_named_while_absent(
    connection, coordinator, task, tmp_path, monkeypatch
):
    monkeypatch.setenv("FEDSTREAM_STATE_DIR", str(tmp_path / "state"))
    consortium = Consortium(tmp_path, task)
    holders = [Holder(consortium, name) for name in HOLDERS]
    random = np.random.default_rng(2)
    base, model = (
        {"w": random.normal(size=50).astype(np.float32), "n": random.integers(-(2**62), 2**62, 4)}
        for _ in range(2)
    )

    def client(id):
        return Client(connection, id, key=consortium.keys[id], policy=consortium.policy)

    round = coordinator.start(task, 1, base=base, policy=consortium.policy, metadata={"é": "1"})
    assert round.report().missing_offers == HOLDERS
    with pytest.raises(Timeout, match="no offer from holders 'holder-a', 'holder-b'"):
        round.result(timeout=0)
    with Client(connection, "site-0") as plain, pytest.raises(FedstreamError, match="is secure"):
        plain.send(task, 1, model)

    with closing(transport_for(connection)) as transport:
        broker, open = transport.broker(), transport.state(task).open
        cursor = broker.end_of("updates")
        for holder in holders:
            header = base64.urlsafe_b64encode(holder.offer(open).SerializeToString()).rstrip(b"=")
            envelope = Envelope(task, 1, holder.name, None, None, None)
            envelope.headers["secure"] = header.decode()
            transport.deliver(Upload(envelope, tuple, None, holder.key))
        save_file(model, tmp_path / "update.safetensors")
        options = ["--bootstrap", connection.bootstrap, "--task", task, "--round", 1]
        options += ["--client", "site-0", "--key", consortium.key_file("site-0")]
        options += ["--weight", 2.5, "--policy", consortium.policy]
        run(LAUNCHER, "send", *options, tmp_path / "update.safetensors")
        run(LAUNCHER, "score", *options, "loss=-0.1")
        [note] = tmp_path.glob("state/answered/*/*/*")
        for id in SITES[:3]:
            with client(id) as site:
                site.send(task, 1, model, weight=2.5)
        with client("site-3") as site:
            next(site.rounds(task)).score({"loss": -0.1}, weight=2.5)
        assert list(note.parent.iterdir()) == [note]
        assert len(list(tmp_path.glob("state/answered/*"))) == 4
        records = []
        broker.scan("updates", cursor, lambda record: records.append(record))

    java, java_score, python, python_score = (
        unmasked(holders, record.headers["secure"], record.value)
        for record in sorted(records, key=lambda record: record.key)
        if record.key in (b"site-0", b"site-3") and record.headers["task"] == task
    )
    changes = model["w"].astype(float) - base["w"]
    np.testing.assert_allclose(java.words[:50] * 2.0**-44, 2.5 * changes, rtol=0, atol=2.0**-45)
    assert (java.words.tolist(), java.tally) == (python.words.tolist(), python.tally)
    assert java_score.tally == python_score.tally

    with pytest.raises(Timeout, match="no answer from holders 'holder-a', 'holder-b'"):
        round.complete(timeout=0)
    assert round.report().missing_answers == HOLDERS
    with (
        client("site-4") as late,
        closing(transport_for(connection)) as transport,
    ):
        transport.wait_for_state(task, lambda state: state.open.secure.closed, transport.deadline())
        with pytest.raises(FedstreamError, match="is closed"):
            late.send(task, 1, model)
    round.abort()

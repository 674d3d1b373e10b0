"""The rules and their options, as the client names them. The job's own tests judge the numbers."""

import numpy as np
import pytest

from fedstream import Client, Connection, FedstreamError, Refused


def model(*values):
    return {"w": np.array(values, np.float32)}


def test_an_optimiser_starts_from_an_upload_and_then_from_its_result(coordinator, site, task):
    size = 300_000  # Two chunks.
    base = {"w": np.ones(size, np.float32), "bn.steps": np.int64(0)}
    options = {
        "rule": {"fed_avg_m": {"server_momentum": 0.5}},
        "tensor_rules": {"*.steps": "max"},
        "deltas": True,
    }
    a, b = site("a"), site("b")

    def send(client, round, change, steps, base):
        update = {"w": np.full(size, change, np.float32), "bn.steps": np.int64(steps)}
        return client.send(task, round, update, base=base)

    first = coordinator.start(task, 1, base=base, **options)
    uploaded = a.current_model(task)
    assert a.newest_model(task) is None
    assert uploaded.version == 0
    np.testing.assert_array_equal(uploaded.arrays["w"], base["w"])
    assert send(a, 1, 9, 9, base="0" * 64).receipt().cause == "STALE"
    send(a, 1, 1, 3, uploaded)
    send(b, 1, 3, 5, uploaded.sha256.upper())
    one = first.complete()
    assert (one.arrays["w"][-1], one.arrays["bn.steps"]) == (3, 5)
    assert one.manifest.base_sha256 == uploaded.sha256
    assert one.manifest.previous_state_sha256 is None

    second = coordinator.start(task, 2, like=one, **options)
    send(a, 2, 2, 0, None)
    two = second.complete()
    assert two.arrays["w"][-1] == 3 + 2 + 0.5 * 2
    assert two.manifest.base_sha256 == one.sha256 == one.manifest.result_sha256
    assert two.manifest.previous_state_sha256 == one.manifest.state_sha256

    # Neither a state nor a later upload is taken for the model.
    coordinator.put_model(task, model(1))
    state = coordinator.state(task).newest_state
    assert (state.number, state.sha256) == (2, two.manifest.state_sha256)
    assert [values[-1] for values in coordinator.model(state.sha256).arrays.values()] == [-3]
    assert a.newest_model(task).data == a.current_model(task).data == two.data
    assert a.wait_for_model(task, 1).data == one.data

    third = coordinator.start(task, 3, base=one, state="none", **options)
    assert (a.current_model(task).version, a.current_model(task).sha256) == (2, one.sha256)
    send(a, 3, 2, 0, None)
    assert third.complete().arrays["w"][-1] == 3 + 2


def test_an_update_from_an_older_model_is_stale(coordinator, site, task):
    client = site("a")
    round = coordinator.start(task, 1, base=model(0), rule="fedAvgM")
    old = client.current_model(task)
    client.send(task, 1, model(1), base=old)
    first = round.complete()

    round = coordinator.start(task, 2, first, rule="fedAvgM")
    assert client.send(task, 2, model(9), base=old).receipt().cause == "STALE"
    assert client.send(task, 2, model(2), base=client.current_model(task)).receipt().accepted
    assert site("b").send(task, 2, model(4), base=first).receipt().accepted
    assert round.complete().arrays["w"] == [3]


def test_counts_that_noise_does_not_cover_keep_the_base_and_are_named(
    coordinator, site, task, caplog
):
    base = {**model(0), "counts": np.array([1, 2])}
    round = coordinator.start(task, 1, base=base, privacy={"clip_norm": 1, "noise_multiplier": 1})
    site("a").send(task, 1, {**model(1), "counts": np.array([1234, 8638])})
    result = round.complete()

    assert result.arrays["counts"].tolist() == [1, 2]
    assert round.kept_tensors == result.manifest.kept_tensors == ("counts",)
    assert "keep the base's values: 'counts'" in caplog.text


def test_the_manifest_has_the_selection_and_the_norms(coordinator, site, task):
    sites = {name: site(name) for name in "abcd"}
    round = coordinator.start(task, 1, model(0), rule={"krum": {"select": 2}})
    for name, value in zip("abcd", (1, 2, 4, 100), strict=True):
        sites[name].send(task, 1, model(value))
    assert round.complete().manifest.selected == ("b", "a")

    privacy = {"clip_norm": 1}
    round = coordinator.start(task, 2, model(0, 0), base="none", privacy=privacy, reproducible=True)
    assert sites["a"].current_model(task) is None
    sites["a"].send(task, 2, model(3, 4))
    result = round.complete()
    np.testing.assert_allclose(result.arrays["w"], [0.6, 0.8], rtol=1e-6)
    assert [(member.norm, member.base) for member in result.manifest.members] == [(5, None)]
    assert result.manifest.start["reproducible"] is True
    assert result.manifest.privacy is None


def test_an_asynchronous_run(coordinator, site, task):
    run = coordinator.start(task, 5, base=model(0), goal=1, asynchronous={"max_staleness": 1})
    a, b, c = site("a"), site("b"), site("c")
    old = a.current_model(task)
    assert old.version == 4

    assert a.send(task, "current", model(2), base=old).receipt().round == 5
    assert run.result().arrays["w"] == 2
    assert b.current_model(task).version == 5
    receipt = b.send(task, "current", model(4), base=4).receipt()
    assert (receipt.accepted, receipt.round) == (True, 6)
    assert coordinator.round(task, 6).manifest().members[0].base == 4
    assert c.send(task, "current", model(4), base=old).receipt().cause == "STALE"

    last = run.end_run()
    assert (last.number, last.manifest().members) == (7, ())
    assert coordinator.open_round(task) is None
    assert c.current_model(task).version == 6


@pytest.mark.parametrize("option", [{"allow_no_noise": True}, {"max_groups": 5}])
def test_the_options_of_analytics_reach_the_job(option, coordinator, task):
    with pytest.raises(Refused, match="with an FCP configuration"):
        coordinator.start(task, 1, model(0), **option)


def test_mistakes_are_named(coordinator, connection, task):
    with pytest.raises(FedstreamError, match="rules by pattern"):
        coordinator.start(task, 1, model(0), tensor_rules=["max"])
    with pytest.raises(FedstreamError, match="holds no model"):
        coordinator.model("0" * 64)
    with Client(Connection(connection.bootstrap), "a") as client:
        for round, base, cause in [
            ("current", None, "version"),
            ("current", "0" * 64, "version"),
            (1, "latest", "64 hex digits"),
            ("next", 1, "must be an int"),
        ]:
            with pytest.raises(FedstreamError, match=cause):
                client.send(task, round, model(0), base=base)

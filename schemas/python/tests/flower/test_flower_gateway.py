"""Apps whose nodes, server or both use a gateway. The same app on Flower's classes is the judge."""

import pytest
import test_flower_legacy as legacy_app
from flwr.app import ConfigRecord
from flwr.clientapp import ClientApp as FlowerClientApp
from flwr.serverapp import strategy as flower
from local_grid import NODES, LocalGrid
from served import TASK
from test_flower_screening import equal_weights, first, screening
from toy_app import assert_same_metrics, assert_same_model, client_app, initial

from fedstream import FedstreamError
from fedstream.flower import FedAdam, FedAvg, legacy


@pytest.fixture
def of(served):
    """The settings of a client."""
    return lambda client: {
        "fedstream-url": served.url,
        "fedstream-token-file": str(served.token_file(client)),
        "fedstream-ca-file": str(served.ca),
    }


@pytest.fixture
def configs(of):
    run_config = of("coordinator") | {"fedstream-resume": False}
    return {"run_config": run_config, "node_configs": [of(client) for client in "abc"]}


def train(strategy, grid, rounds=1, **options):
    return strategy(fraction_evaluate=0, **options).start(grid, initial(), rounds)


def judged(strategy, rounds=1, spoil=None, **options):
    return train(strategy, LocalGrid(client_app(FlowerClientApp(), spoil)), rounds, **options)


def fails_at_site_2(site, *_):
    if site == 2:
        raise RuntimeError("out of memory")


def test_agrees_with_flower_and_no_token_travels(configs, coordinator, served):
    def counted(contents, _):
        assert [list(content) for content in contents] == [["arrays", "metrics"]] * 3
        return contents[2]["metrics"]

    grid = LocalGrid(client_app(), **configs)
    ours = train(FedAdam, grid, 2, train_metrics_aggr_fn=counted)

    theirs = judged(flower.FedAdam, 2, train_metrics_aggr_fn=counted)
    for name, array in theirs.arrays.items():
        assert ours.arrays[name].numpy() == pytest.approx(array.numpy(), abs=1e-5)
    assert_same_metrics(ours.train_metrics_clientapp, theirs.train_metrics_clientapp)
    members = coordinator.newest_model(TASK).manifest.members
    assert {m.client: m.weight for m in members} == {"a": 10, "b": 30, "c": 60}
    travelled = repr([message.content for message in grid.instructions + grid.replies])
    assert "fedstream.client" in travelled and grid.tensors_received() == 0
    assert not any(served.token(client) in travelled for client in ("coordinator", *"abc"))


def test_the_legacy_strategy_finds_each_members_metrics(configs):
    seen = []

    def collect(metrics):
        seen.extend(metrics)
        return {}

    model, _ = legacy_app.run(
        legacy.FedAvg,
        spoil=legacy_app.poison,
        rounds=1,
        fit_metrics_aggregation_fn=collect,
        **configs,
    )
    theirs, _ = legacy_app.run(legacy_app.flower.FedAvg, spoil=legacy_app.fail, rounds=1)
    legacy_app.assert_same(model, theirs)
    assert sorted(seen) == [(10, {"name": "site-0"}), (60, {"name": "site-2"})]


def test_a_node_without_a_url_of_its_own_fails_alone(configs):
    del configs["node_configs"][2]["fedstream-url"]
    grid = LocalGrid(client_app(), **configs)
    without_errors = screening(FedAvg, lambda replies: [r for r in replies if r.has_content()])

    ours = train(without_errors, grid)
    assert_same_model(ours.arrays, judged(flower.FedAvg, spoil=fails_at_site_2).arrays)
    assert "set fedstream-url and a token on this node" in grid.replies[2].error.reason


@pytest.mark.parametrize("screen", [first, equal_weights])
def test_a_server_on_kafka_copies_the_updates_of_tokens(screen, configs, connection):
    grid = LocalGrid(client_app(), node_configs=configs["node_configs"])
    ours = train(screening(FedAvg, screen), grid, connection=connection, task=TASK, resume=False)
    assert_same_model(ours.arrays, judged(screening(flower.FedAvg, screen)).arrays)


@pytest.mark.parametrize(
    ("strategy", "app", "third", "cause"),
    [
        (screening(FedAvg, first), None, "c", "cannot be copied .* through a gateway"),
        (screening(FedAvg, equal_weights), None, "c", "cannot be copied .* through a gateway"),
        (FedAvg, FlowerClientApp, "c", "cannot forward through a gateway"),
        (FedAvg, None, "b", f"nodes {NODES[1]} and {NODES[2]} both send as client 'b'"),
    ],
    ids=["dropped", "reweighted", "no mod", "shared token"],
)
def test_what_cannot_be_right_leaves_no_result(
    strategy, app, third, cause, configs, of, coordinator
):
    configs["node_configs"][2] = of(third)
    before = coordinator.state(TASK).newest_result
    with pytest.raises(FedstreamError, match=cause):
        train(strategy, LocalGrid(client_app(app and app()), **configs))
    state = coordinator.state(TASK)
    assert state.newest_result == before


def test_a_dropped_update_is_noticed_beside_a_rejected_one(configs):
    def poison(site, _, arrays, __):
        arrays["w"].fill(float("nan") if site == 1 else site)

    grid = LocalGrid(client_app(spoil=poison), **configs)
    with pytest.raises(FedstreamError, match="cannot be copied"):
        train(screening(FedAvg, lambda replies: replies[:2]), grid)
    with pytest.raises(FedstreamError, match=r"cannot resume .* counts other updates"):
        train(FedAvg, grid, resume=True)


def test_a_reply_that_has_lost_its_note_is_named(configs):
    def without_notes(replies):
        for reply in equal_weights(replies):
            reply.content["fedstream"] = ConfigRecord()
        return replies

    with pytest.raises(FedstreamError, match="cannot be matched to its update"):
        train(screening(FedAvg, without_notes), LocalGrid(client_app(), **configs))

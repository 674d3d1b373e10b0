"""Server code that drops or reweights replies. The same code on Flower's class is the judge."""

import numpy as np
import pytest
from flwr.app import ConfigRecord
from flwr.clientapp import ClientApp as FlowerClientApp
from flwr.serverapp import strategy as flower
from local_grid import NODES, Crash, LocalGrid
from toy_app import assert_same_metrics, assert_same_model, client_app, initial, record

from fedstream import FedstreamError, Participant, SigningKey
from fedstream import flower as ours


def screening(base, screen):
    class Screening(base):
        def aggregate_train(self, server_round, replies):
            return super().aggregate_train(server_round, screen(list(replies)))

    return Screening


def first(replies):
    return replies[:1]


def equal_weights(replies):
    for reply in replies:
        reply.content["metrics"]["num-examples"] = 1
    return replies


def assert_agrees(result, expected):
    assert_same_model(result.arrays, expected.arrays)
    assert_same_metrics(result.train_metrics_clientapp, expected.train_metrics_clientapp)


@pytest.mark.parametrize(
    ("name", "screen", "app"),
    [
        ("FedAvg", first, ours.ClientApp),
        ("FedAvg", first, FlowerClientApp),
        ("FedAvg", equal_weights, ours.ClientApp),
        ("FedYogi", first, ours.ClientApp),
        ("FedYogi", equal_weights, ours.ClientApp),
    ],
)
def test_replies_count_as_a_subclass_passes_them_on(name, screen, app, settings):
    def run(module, **settings):
        strategy = screening(getattr(module, name), screen)(fraction_evaluate=0, **settings)
        grid = LocalGrid(client_app(app()), NODES[:2])
        return strategy.start(grid, record({"w": np.zeros(300_000, np.float32)}), 2), grid

    result, grid = run(ours, **settings)
    assert_agrees(result, run(flower)[0])
    assert len(grid.asked()) == 2 * 2
    assert grid.tensors_received() == (0 if app is ours.ClientApp else 2 * 2)


def test_a_loop_of_the_users_own_may_drop_a_reply(settings):
    def run(strategy):
        grid = LocalGrid(client_app())
        replies = grid.send_and_receive(
            strategy.configure_train(1, initial(), ConfigRecord(), grid)
        )
        return strategy.aggregate_train(1, replies[1:])[0]

    assert_same_model(run(ours.FedAvg(**settings)), run(flower.FedAvg()))


def test_a_node_that_never_answers_costs_a_subclass_no_second_round(settings, coordinator):
    class Silent(LocalGrid):
        def exchange(self, message):
            return None if message.metadata.dst_node_id == NODES[1] else super().exchange(message)

    screening(ours.FedAvg, list)(**settings).start(Silent(client_app()), initial(), 1)
    result = coordinator.newest_model(settings["task"])
    assert (result.round, len(result.manifest.members)) == (1, 2)


def test_a_restart_does_not_get_past_the_subclass(settings):
    def crash(replies):
        raise Crash

    with pytest.raises(Crash):
        screening(ours.FedAvg, crash)(**settings).start(LocalGrid(client_app()), initial(), 1)
    resumed = screening(ours.FedAvg, first)(resume=True, **settings)
    expected = screening(flower.FedAvg, first)().start(LocalGrid(client_app()), initial(), 1)
    assert_agrees(resumed.start(LocalGrid(client_app()), initial(), 1), expected)


def test_a_dropped_reply_never_counts_among_signed_ones(settings, coordinator, tmp_path):
    key = SigningKey.create(tmp_path / "key").public_key
    roster = [Participant(str(node), public_key=key) for node in NODES]
    grid = LocalGrid(client_app(), node_config={"fedstream-key-file": str(tmp_path / "key")})
    with pytest.raises(FedstreamError, match="signed for one round"):
        screening(ours.FedAvg, first)(roster=roster, **settings).start(grid, initial(), 1)
    state = coordinator.state(settings["task"])
    assert (state.open, state.newest_result) == (None, None)

"""What a task keeps from round to round, and what a model declares."""

import numpy as np
from flwr.app import ConfigRecord
from local_grid import NODES, LocalGrid
from toy_app import client_app, initial, record

from fedstream.flower import ClientApp, FedAdam, FedAvg


def test_a_run_keeps_an_operators_roster_until_it_is_reset(settings, coordinator, account, caplog):
    task, like = settings["task"], {"w": np.zeros(1)}
    coordinator.start(task, 1, like, roster=[str(node) for node in NODES[:2]]).abort()

    FedAvg(resume=False, **settings).start(LocalGrid(client_app()), initial(), 2)
    assert account(2)[1] == account(3)[1] == {NODES[2]: "NOT_ON_ROSTER"}
    assert "keeps its roster" in caplog.text

    FedAvg(resume=False, reset=["roster"], **settings).start(LocalGrid(client_app()), initial(), 2)
    assert set(account(4)[0]) == set(account(5)[0]) == set(NODES)


def test_each_round_may_sample_other_nodes(settings, account):
    grid = LocalGrid(client_app(), NODES[:2])

    def swap_nodes(server_round, arrays):
        grid.nodes = list(NODES[1:] if server_round else NODES[:2])

    FedAvg(**settings).start(grid, initial(), 2, evaluate_fn=swap_nodes)
    assert (set(account(1)[0]), set(account(2)[0])) == (set(NODES[:2]), set(NODES[1:]))


def test_inherited_clipping_starts_from_the_model_that_is_sent(settings, coordinator, site):
    task, other = settings["task"], {"w": np.zeros(1, np.float32)}
    round = coordinator.start(task, 1, base=other, privacy={"clip_norm": 0.25})
    site("a").send(task, 1, other)
    round.complete()

    strategy = FedAvg(resume=False, **settings)
    result = strategy.start(LocalGrid(client_app()), record({"w": np.float32([-100])}), 2)
    assert result.arrays["w"].numpy() == [-99.5]


def test_statistics_and_tensor_rules_stay_out_of_the_optimiser(settings):
    def spoil(site, server_round, arrays, metrics):
        for name in ("w", "bn.running_var", "ema"):
            arrays[name].fill(0.001)

    model = {name: np.float32([0.01]) for name in ("w", "bn.running_var", "ema")}
    model["mask"] = np.float32([0, -np.inf])
    strategy = FedAdam(tensor_rules={"ema": "mean"}, **settings)
    arrays = strategy.start(LocalGrid(client_app(spoil=spoil)), record(model), 1).arrays

    assert arrays["bn.running_var"].numpy() == arrays["ema"].numpy() == np.float32(0.001)
    assert arrays["w"].numpy() < 0
    assert arrays["mask"].numpy()[1] == -np.inf


def test_a_metric_that_is_nan_is_left_out_and_the_node_is_told(settings, account, caplog):
    def spoil(site, server_round, arrays, metrics):
        metrics["auc"] = 0.5 if site else np.nan

    result = FedAvg(**settings).start(LocalGrid(client_app(spoil=spoil)), initial(), 1)
    assert set(account(1)[0]) == set(NODES)
    assert result.train_metrics_clientapp[1]["auc"] == 0.5
    assert f"node {NODES[0]}, metrics that are not finite are left out: 'auc'" in caplog.text


def test_a_large_seed_reaches_the_nodes(settings):
    seen = []

    def look(message, context, call_next):
        seen.append(message.content["config"]["seed"])
        return call_next(message, context)

    grid, config = LocalGrid(client_app(ClientApp(mods=[look]))), ConfigRecord({"seed": 2**53 + 1})
    FedAvg(fraction_evaluate=0, **settings).start(grid, initial(), 1, train_config=config)
    assert seen == [2**53 + 1] * 3


def test_a_module_tells_a_strategy_its_buffers_and_ties(settings, coordinator):
    import torch

    net = torch.nn.Module()
    net.emb = net.head = torch.nn.Parameter(torch.zeros(1))
    net.register_buffer("ema", torch.zeros(1))

    def spoil(site, server_round, arrays, metrics):
        for array in arrays.values():
            array.fill(0.001)

    model = {name: np.float32([0.01]) for name in net.state_dict()}
    strategy = FedAdam(like=net, **settings)
    arrays = strategy.start(LocalGrid(client_app(spoil=spoil)), record(model), 1).arrays

    assert arrays["ema"].numpy() == np.float32(0.001)
    assert arrays["emb"].numpy() == arrays["head"].numpy() < 0
    declared = coordinator.round(settings["task"], 1).manifest().start["tensors"]
    assert [tensor.get("same_as") for tensor in declared if tensor["name"] == "head"] == ["emb"]

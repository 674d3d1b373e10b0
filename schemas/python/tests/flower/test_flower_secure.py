"""Nodes that have a policy, with a server that has it too, and with servers that want more."""

import numpy as np
import pytest
import test_flower_legacy as legacy_app
from consortium import SITES
from flwr.app import ConfigRecord, Error, Message, RecordDict
from flwr.clientapp import ClientApp as FlowerClientApp
from flwr.common import ndarrays_to_parameters
from flwr.serverapp import strategy as flower
from local_grid import NODES, LocalGrid
from toy_app import assert_same_metrics, client_app, initial

from fedstream import FedstreamError
from fedstream.flower import ClientApp, FedAdam, FedAvg, FedProx, legacy
from fedstream.flower import DifferentialPrivacyServerSideFixedClipping as Clipping


@pytest.fixture
def nodes(consortium, served):
    """Their configs. The first uses the gateway."""
    policy = {"fedstream-policy-file": str(consortium.policy)}
    configs = [policy | {"fedstream-key-file": str(consortium.key_file(id))} for id in SITES[:3]]
    configs[0] |= {
        "fedstream-url": served.url,
        "fedstream-token-file": str(served.token_file(SITES[0], consortium.task)),
        "fedstream-ca-file": str(served.ca),
    }
    return configs


@pytest.fixture
def secure(consortium, connection):
    """A strategy's arguments."""
    given = {"policy": consortium.policy, "resume": False, "reset": "privacy"}
    return given | {"connection": connection}


def listed_only(site, server_round, arrays, metrics):
    del metrics["counts"]


def never(*_):
    pytest.fail("the app has run")


def reasons(replies):
    assert replies and all(reply.has_error() for reply in replies)
    return [reply.error.reason for reply in replies]


@pytest.mark.parametrize("ours", [FedProx, FedAdam])
def test_a_secure_run_agrees_with_flower_and_replies_name_only_the_site(ours, nodes, secure):
    options = {"proximal_mu": 0.1} if ours is FedProx else {}
    grid = LocalGrid(client_app(spoil=listed_only), node_configs=nodes)
    result = ours(**secure, **options).start(grid, initial(1), 2)
    judge = LocalGrid(client_app(FlowerClientApp(), listed_only))
    expected = getattr(flower, ours.__name__)(**options).start(judge, initial(1), 2)
    for name, array in expected.arrays.items():
        np.testing.assert_allclose(result.arrays[name].numpy(), array.numpy(), rtol=0, atol=1e-5)
    assert_same_metrics(result.train_metrics_clientapp, expected.train_metrics_clientapp)
    assert [{name: dict(r) for name, r in reply.content.items()} for reply in grid.replies] == [
        {"fedstream": {"fedstream.client": id}} for id in SITES[:3]
    ] * 2


def test_clipping_agrees_with_flower(nodes, secure):
    grid = LocalGrid(client_app(spoil=listed_only), node_configs=nodes)
    result = Clipping(FedAvg(**secure), 0, 4, 3).start(grid, initial(), 1)
    judge = flower.DifferentialPrivacyServerSideFixedClipping(flower.FedAvg(), 0, 4, 3)
    expected = judge.start(LocalGrid(client_app(FlowerClientApp())), initial(), 1)
    for name, array in expected.arrays.items():
        np.testing.assert_allclose(result.arrays[name].numpy(), array.numpy(), rtol=1e-6)


def test_a_subclass_may_pass_replies_on_but_not_drop_one(nodes, secure):
    class Dropping(FedAvg):
        def aggregate_train(self, server_round, replies):
            return super().aggregate_train(server_round, replies[server_round - 1 :])

    grid = LocalGrid(client_app(spoil=listed_only), node_configs=nodes)
    with pytest.raises(FedstreamError, match="they are signed for one round"):
        Dropping(**secure).start(grid, initial(), 2)
    assert len(grid.replies) == 6


def test_the_legacy_api(nodes, secure, coordinator, consortium):
    start = {"initial_parameters": ndarrays_to_parameters(legacy_app.INITIAL)}
    grid = legacy_app.run(legacy.FedAvg, rounds=1, node_configs=nodes, **secure, **start)[-1]
    for reply in grid.replies:
        assert reply.content["fitres.num_examples"]["num_examples"] == 0
        assert list(reply.content["fitres.metrics"]) == ["fedstream.client"]
    assert (len(grid.replies), grid.tensors_received()) == (3, 0)
    for name, values in coordinator.newest_model(consortium.task).arrays.items():
        updates = [legacy_app.trained(legacy_app.INITIAL[int(name)], site, 1) for site in range(3)]
        np.testing.assert_allclose(values, np.average(updates, 0, legacy_app.WEIGHTS), rtol=1e-6)
    with pytest.raises(FedstreamError, match="give initial_parameters"):
        legacy_app.run(legacy.FedAvg, node_configs=nodes, **secure)


def test_a_server_without_the_policy_gets_only_errors(nodes, settings):
    for strategy, why in (
        (flower.FedAvg(), "has a policy"),
        (FedAvg(**settings), "nothing is sent"),
    ):
        grid = LocalGrid(client_app(spoil=never), node_configs=nodes)
        strategy.start(grid, initial(), 1)
        assert len(grid.asked()) == len(grid.asked("evaluate")) == 3
        assert why in reasons(grid.replies)[1]


@pytest.mark.parametrize("kind", ["get_parameters", "get_properties", "train", "evaluate"])
def test_a_legacy_client_is_not_even_made(kind, nodes):
    grid = LocalGrid(ClientApp(client_fn=lambda context: never()), node_configs=nodes)
    replies = grid.send_and_receive([Message(RecordDict(), NODES[1], kind)])
    assert "has a policy" in reasons(replies)[0]


def test_a_node_trains_only_on_what_all_nodes_were_given(nodes, secure, coordinator, consortium):
    grid = LocalGrid(client_app(spoil=never), node_configs=nodes)
    strategy = FedAvg(**secure)
    sent = next(iter(strategy.configure_train(1, initial(), ConfigRecord({"rate": 0.1}), grid)))
    config = sent.content["config"]

    def answer(kind="train", **records):
        message = Message(RecordDict({**sent.content, **records}), NODES[1], kind)
        return reasons([grid.exchange(message)])[0]

    assert "and the base of round" in answer(arrays=initial(5))
    assert "another config" in answer(config=ConfigRecord({**config, "rate": 0.0}))
    assert "one model and one config" in answer(more=ConfigRecord({"rate": 0.0}))
    assert "takes only 'train'" in answer("evaluate")
    assert "sent to 'x'" in answer(config=ConfigRecord({**config, "fedstream.task": "x"}))
    nodes[1]["fedstream-policy-file"] += ".absent"
    assert "cannot be read" in answer()
    del nodes[1]["fedstream-policy-file"]
    assert "without its policy" in answer()
    # Nor does it fall back if the server keeps quiet about the policy.
    grid.app = client_app()
    assert "without its policy" in answer(
        config=ConfigRecord({**config, "fedstream.secure": False})
    )
    strategy._rounds.leave()
    with pytest.raises(FedstreamError, match="the strategy needs its policy"):
        FedAvg(**secure | {"policy": None, "task": consortium.task}).start(grid, initial(), 1)
    assert coordinator.open_round(consortium.task).abort().status.included == 0


def test_no_failure_gives_a_number_away(nodes, secure):
    def spoil(site, server_round, arrays, metrics):
        del metrics["counts"]
        if site == 0:
            raise RuntimeError("the loss is 4242")
        metrics["num-examples"] = 4242

    def fails_at_site_2(message, context, call_next):
        if context.node_config["partition-id"] == 2:
            return Message(Error(0, "the loss is 4242"), reply_to=message)
        return call_next(message, context)

    grid = LocalGrid(client_app(ClientApp(mods=[fails_at_site_2]), spoil), node_configs=nodes)
    assert not FedAvg(**secure).start(grid, initial(), 1).train_metrics_clientapp
    [reason] = set(reasons(grid.replies))
    assert "only the node's own log says why" in reason and "4242" not in reason

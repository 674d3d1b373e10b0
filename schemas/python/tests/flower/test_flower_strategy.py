"""Flower's own FedAvg is the judge, on the same app."""

import logging

import numpy as np
import pytest
from flwr.app import ArrayRecord, ConfigRecord, Error, Message, Metadata, MetricRecord
from flwr.clientapp import ClientApp as FlowerClientApp
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.serverapp import strategy as flower
from local_grid import NODES, LocalGrid
from toy_app import assert_same_metrics, assert_same_model, client_app, initial, record

from fedstream import Connection, Participant, RoundAborted, SigningKey
from fedstream.flower import ClientApp, FedAvg, FedstreamMod, _upload, fedstream_mod


def flowers_result(spoil=None, rounds=2):
    grid = LocalGrid(client_app(FlowerClientApp(), spoil))
    return flower.FedAvg().start(grid, initial(), rounds)


def fail_site_1(site, server_round, arrays, metrics):
    if site == 1:
        raise RuntimeError("out of memory")


@pytest.mark.parametrize("app", [ClientApp, lambda: FlowerClientApp(mods=[fedstream_mod])])
def test_agrees_with_flower_and_no_tensor_reaches_the_server(app, settings, account):
    grid = LocalGrid(client_app(app()))
    result, expected = FedAvg(**settings).start(grid, initial(), 2), flowers_result()

    assert_same_model(result.arrays, expected.arrays)
    assert_same_metrics(result.train_metrics_clientapp, expected.train_metrics_clientapp)
    assert_same_metrics(result.evaluate_metrics_clientapp, expected.evaluate_metrics_clientapp)
    assert grid.tensors_received() == 0
    assert account(2) == ({NODES[0]: 10, NODES[1]: 30, NODES[2]: 60}, {})


def test_forwards_the_replies_of_nodes_without_the_mod(settings):
    with_mod, without = client_app(), client_app(FlowerClientApp())
    grid = LocalGrid(lambda m, c: (with_mod if c.node_id == NODES[0] else without)(m, c))
    result = FedAvg(**settings).start(grid, initial(), 2)

    assert_same_model(result.arrays, flowers_result().arrays)
    assert grid.tensors_received() == 2 * 2 * 2


def test_a_roster_admits_only_the_nodes_that_sign_with_their_key(settings, account, tmp_path):
    own, other = SigningKey.create(tmp_path / "own"), SigningKey.create(tmp_path / "other")
    roster = [
        Participant(str(NODES[0]), public_key=own.public_key),
        Participant(str(NODES[1]), public_key=other.public_key),
    ]
    grid = LocalGrid(client_app(), node_config={"fedstream-key-file": str(tmp_path / "own")})
    FedAvg(roster=roster, **settings).start(grid, initial(), 1)

    assert account(1) == ({NODES[0]: 10}, {NODES[1]: "BAD_SIGNATURE", NODES[2]: "NOT_ON_ROSTER"})


def test_the_app_does_not_see_the_reserved_keys(settings):
    seen = []

    def look(message, context, call_next):
        seen.append(dict(message.content["config"]))
        return call_next(message, context)

    grid = LocalGrid(client_app(ClientApp(mods=[look])))
    FedAvg(fraction_evaluate=0, **settings).start(grid, initial(), 1)
    assert seen == [{"server-round": 1}] * 3


def test_the_mod_does_nothing_under_flowers_own_strategy():
    result = flower.FedAvg().start(LocalGrid(client_app()), initial(), 2)
    assert_same_model(result.arrays, flowers_result().arrays)


def test_a_site_that_cannot_send_replies_through_flower(settings, cluster):
    node_config = {"fedstream-bootstrap": cluster.bootstrap, "fedstream-prefix": "absent"}
    grid = LocalGrid(client_app(), node_config={**node_config, "fedstream-timeout": 1})
    result = FedAvg(**settings).start(grid, initial(), 1)

    assert_same_model(result.arrays, flowers_result(rounds=1).arrays)
    assert grid.tensors_received() == 3 * 2


def test_a_site_may_forbid_the_fallback(settings, cluster, account):
    mod = FedstreamMod(Connection(cluster.bootstrap, prefix="absent", timeout=3), fallback=False)
    grid = LocalGrid(client_app(ClientApp(mods=[mod])), nodes=NODES[:2])
    result = FedAvg(**settings).start(grid, initial(), 1)

    assert not result.arrays
    assert grid.tensors_received() == 0
    assert "absent" in grid.replies[0].error.reason
    assert account(1) == ({}, dict.fromkeys(NODES[:2], "CLIENT_FAILED"))


def test_other_mods_change_the_update_before_it_is_sent(settings):
    def zero(message, context, call_next):
        reply = call_next(message, context)
        reply.content["arrays"] = initial()
        return reply

    grid = LocalGrid(client_app(ClientApp(mods=[zero, fedstream_mod])))
    result = FedAvg(fraction_evaluate=0, **settings).start(grid, initial(), 1)
    assert_same_model(result.arrays, initial())


def test_an_error_reply_is_left_out_and_recorded(settings, account, caplog):
    result = FedAvg(**settings).start(LocalGrid(client_app(spoil=fail_site_1)), initial(), 2)
    expected = flowers_result(fail_site_1)

    assert_same_model(result.arrays, expected.arrays)
    assert_same_metrics(result.train_metrics_clientapp, expected.train_metrics_clientapp)
    assert account(1) == ({NODES[0]: 10, NODES[2]: 60}, {NODES[1]: "CLIENT_FAILED"})
    assert "out of memory" in caplog.text


SPOILS = {
    "NOT_FINITE": lambda arrays, metrics: arrays["w"].fill(np.nan),
    "WRONG_SHAPE": lambda arrays, metrics: arrays.update(b=arrays["b"][:1]),
    "MISSING_TENSOR": lambda arrays, metrics: arrays.pop("b"),
    "BAD_WEIGHT": lambda arrays, metrics: metrics.update({"num-examples": -1}),
}


@pytest.mark.parametrize("cause", SPOILS)
def test_a_bad_reply_costs_only_itself(cause, settings, account, caplog):
    def spoil(site, server_round, arrays, metrics):
        if site == 1:
            SPOILS[cause](arrays, metrics)

    result = FedAvg(**settings).start(LocalGrid(client_app(spoil=spoil)), initial(), 1)
    expected = flowers_result(fail_site_1, rounds=1)

    assert_same_model(result.arrays, expected.arrays)
    assert_same_metrics(result.train_metrics_clientapp, expected.train_metrics_clientapp)
    assert account(1)[1] == {NODES[1]: cause}
    assert any(r.levelno == logging.WARNING and cause in r.getMessage() for r in caplog.records)


def test_a_round_without_a_valid_update_keeps_the_model(settings):
    def spoil(site, server_round, arrays, metrics):
        if server_round == 2:
            raise RuntimeError("no data")

    result = FedAvg(**settings).start(LocalGrid(client_app(spoil=spoil)), initial(), 3)

    assert_same_model(result.arrays, flowers_result(spoil, rounds=3).arrays)
    assert list(result.train_metrics_clientapp) == [1, 3]


def test_a_round_whose_weights_total_zero_keeps_the_model(settings):
    def spoil(site, server_round, arrays, metrics):
        if server_round == 2:
            metrics["num-examples"] = 0

    result = FedAvg(**settings).start(LocalGrid(client_app(spoil=spoil)), initial(), 2)
    assert_same_model(result.arrays, flowers_result(rounds=1).arrays)


class LossyGrid(LocalGrid):
    """The SuperLink reports node 0 as unavailable after it trained, and node 1 before."""

    def exchange(self, message):
        node = message.metadata.dst_node_id
        reply = None if node == NODES[1] else super().exchange(message)
        if node == NODES[2]:
            return reply
        message.metadata.__dict__["_message_id"] = message.object_id
        link = SUPERLINK_NODE_ID
        metadata = Metadata(7, "", link, link, message.metadata.message_id, "", 0, 0, "system")
        return Message(Error(ErrorCode.NODE_UNAVAILABLE, "offline"), metadata=metadata)


def test_the_manifest_says_who_took_part(settings, account):
    result = FedAvg(**settings).start(LossyGrid(client_app()), initial(), 1)
    expected = flowers_result(fail_site_1, rounds=1)

    assert_same_model(result.arrays, expected.arrays)
    assert_same_metrics(result.train_metrics_clientapp, expected.train_metrics_clientapp)
    members, rejected = account(1)
    assert members == {NODES[0]: 10, NODES[2]: 60}
    assert rejected[NODES[1]] == "CLIENT_FAILED"


def test_a_metrics_callback_sees_the_members_only(settings):
    def spoil(site, server_round, arrays, metrics):
        if site == 2:
            arrays["w"].fill(np.inf)

    def weights(contents, key):
        return MetricRecord({"weights": [content["metrics"][key] for content in contents]})

    strategy = FedAvg(weighted_by_key="rows", train_metrics_aggr_fn=weights, **settings)
    result = strategy.start(LocalGrid(client_app(spoil=spoil, weight_key="rows")), initial(), 1)

    assert result.train_metrics_clientapp[1]["weights"] == [10, 30]
    np.testing.assert_allclose(result.arrays["b"].numpy(), (10 * 1 + 30 * 4) / 40)


def test_a_counter_stays_an_integer(settings):
    strategy = FedAvg(fraction_evaluate=0, **settings)
    result = strategy.start(LocalGrid(client_app()), record({"steps": np.int64(0)}), 1)
    # The mean of 1, 4 and 9 at these weights is 6.7.
    np.testing.assert_array_equal(result.arrays["steps"].numpy(), np.array(7), strict=True)


def test_an_empty_initial_model_takes_its_tensors_from_a_reply(settings):
    def fill(site, server_round, arrays, metrics):
        arrays.setdefault("w", np.full(2, site, np.float32))

    grid = LocalGrid(client_app(spoil=fill))
    result = FedAvg(**settings).start(grid, ArrayRecord(), 2)
    expected = flower.FedAvg().start(LocalGrid(client_app(spoil=fill)), ArrayRecord(), 2)

    assert_same_model(result.arrays, expected.arrays)
    assert grid.tensors_received() == 3  # In the first round only.


def test_an_update_too_large_for_protobuf_goes_as_tensors(settings, monkeypatch):
    monkeypatch.setattr(_upload, "MAX_MESSAGE_BYTES", 100)
    monkeypatch.setattr(_upload, "message_to_proto", None)
    grid = LocalGrid(client_app())
    result, expected = FedAvg(**settings).start(grid, initial(), 2), flowers_result()

    assert_same_model(result.arrays, expected.arrays)
    assert_same_metrics(result.train_metrics_clientapp, expected.train_metrics_clientapp)
    assert grid.tensors_received() == 0


def test_an_operators_abort_ends_the_run(settings, coordinator):
    def abort(site, server_round, arrays, metrics):
        if site == 0:
            coordinator.round(settings["task"], 1).abort("wrong data")

    with pytest.raises(RoundAborted, match="wrong data"):
        FedAvg(**settings).start(LocalGrid(client_app(spoil=abort)), initial(), 2)


def test_one_strategy_starts_twice(settings):
    strategy = FedAvg(**settings)
    strategy.start(LocalGrid(client_app()), initial(5), 1)
    result = strategy.start(LocalGrid(client_app()), initial(), 2)
    assert_same_model(result.arrays, flowers_result().arrays)


def test_server_side_clipping_fails_and_is_not_skipped(settings):
    strategy = flower.DifferentialPrivacyServerSideFixedClipping(FedAvg(**settings), 0.0, 1.0, 3)
    with pytest.raises(ValueError, match="zip"):
        strategy.start(LocalGrid(client_app()), initial(), 1)


def test_kafka_settings_and_the_users_config_stay_with_the_server(cluster):
    connection = Connection(cluster.bootstrap, kafka={"client.id": "a-secret"})
    grid, config = LocalGrid(client_app()), ConfigRecord()
    FedAvg(connection=connection).start(grid, initial(), 1, train_config=config)

    assert list(config) == ["server-round"]
    assert cluster.bootstrap in str(grid.asked()[0])
    assert "a-secret" not in str(grid.asked()[0])

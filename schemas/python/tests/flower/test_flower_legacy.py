"""Apps with a NumPyClient, under Flower's own Server loop."""

import numpy as np
import pytest
from flwr.app import Context, RecordDict
from flwr.client import NumPyClient
from flwr.clientapp import ClientApp as FlowerClientApp
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import Server, ServerAppComponents, ServerConfig, SimpleClientManager
from flwr.server import strategy as flower
from flwr.serverapp import ServerApp
from local_grid import NODES, LocalGrid
from toy_app import WEIGHTS, trained

from fedstream.flower import ClientApp
from fedstream.flower.legacy import FedAvg

# Twelve, so that sorting their names would put "10" before "2".
INITIAL = [np.full(index + 1, index, np.float32) for index in range(12)]


class Site(NumPyClient):
    def __init__(self, site, spoil):
        self.site, self.spoil = site, spoil

    def get_parameters(self, config):
        return INITIAL

    def fit(self, parameters, config):
        arrays = [trained(values, self.site, config["round"]) for values in parameters]
        if self.spoil and self.site == 1:
            self.spoil(arrays)
        return arrays, WEIGHTS[self.site], {"name": f"site-{self.site}"}

    def evaluate(self, parameters, config):
        return float(parameters[0].mean()), 1, {}


def fail(arrays):
    raise RuntimeError("out of memory")


def poison(arrays):
    arrays[3].fill(np.nan)


def run(
    strategy_class,
    app_class=ClientApp,
    spoil=None,
    rounds=2,
    run_config=None,
    node_configs=None,
    **options,
):
    def client_fn(context):
        return Site(context.node_config["partition-id"], spoil).to_client()

    strategy = strategy_class(
        min_fit_clients=3,
        min_available_clients=3,
        on_fit_config_fn=lambda server_round: {"round": server_round},
        **options,
    )
    server = Server(client_manager=SimpleClientManager(), strategy=strategy)
    components = ServerAppComponents(server=server, config=ServerConfig(num_rounds=rounds))
    grid = LocalGrid(
        app_class(client_fn=client_fn), run_config=run_config, node_configs=node_configs
    )
    ServerApp(server_fn=lambda context: components)(grid, Context(7, 1, {}, RecordDict(), {}))
    return parameters_to_ndarrays(server.parameters), grid


def assert_same(ours, theirs):
    assert len(theirs) == len(INITIAL)
    for mine, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine, expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize(("app_class", "received"), [(ClientApp, 0), (FlowerClientApp, 2 * 3 * 12)])
def test_agrees_with_flower(app_class, received, settings):
    parameters = ndarrays_to_parameters(INITIAL)
    model, grid = run(FedAvg, app_class, initial_parameters=parameters, **settings)

    assert_same(model, run(flower.FedAvg)[0])
    assert grid.tensors_received() == received


def test_reads_the_run_config(cluster, settings, account):
    run_config = {"fedstream-bootstrap": cluster.bootstrap, "fedstream-task": settings["task"]}
    run(FedAvg, rounds=1, run_config=run_config)
    assert set(account(1)[0]) == set(NODES)


@pytest.mark.parametrize(("spoil", "cause"), [(fail, "CLIENT_FAILED"), (poison, "NOT_FINITE")])
def test_model_and_metrics_leave_a_failure_out(spoil, cause, settings, account):
    seen = []

    def collect(metrics):
        seen.append(sorted((weight, values["name"]) for weight, values in metrics))
        return {}

    model, _ = run(FedAvg, spoil=spoil, fit_metrics_aggregation_fn=collect, **settings)

    assert_same(model, run(flower.FedAvg, spoil=fail)[0])
    assert seen == [[(10, "site-0"), (60, "site-2")]] * 2
    assert account(1)[1] == {NODES[1]: cause}


@pytest.mark.parametrize("spoil", [fail, poison])
def test_without_accept_failures_one_failure_keeps_the_model(spoil, settings):
    model, _ = run(FedAvg, spoil=spoil, rounds=1, accept_failures=False, **settings)
    assert_same(model, INITIAL)


def test_resumes(settings):
    evaluated = []
    run(FedAvg, rounds=2, **settings)
    model, grid = run(
        FedAvg, rounds=3, resume=True, evaluate_fn=lambda r, *_: evaluated.append(r), **settings
    )

    assert_same(model, run(flower.FedAvg, rounds=3)[0])
    assert {message.metadata.group_id for message in grid.asked()} == {"3"}
    assert evaluated == [2, 3]


def test_a_subclass_may_write_its_own_instructions(settings):
    class Own(FedAvg):
        configure_fit = flower.FedAvg.configure_fit

    assert_same(run(Own, **settings)[0], run(flower.FedAvg)[0])


@pytest.mark.parametrize("accept_failures", [True, False])
@pytest.mark.parametrize("app_class", [ClientApp, FlowerClientApp])
def test_only_the_results_that_a_subclass_passes_on_count(app_class, accept_failures, settings):
    def screening(base):
        class Screening(base):
            def aggregate_fit(self, server_round, results, failures):
                kept = [result for result in results if result[1].num_examples != WEIGHTS[2]]
                moved = [result for result in results if accept_failures and result not in kept]
                return super().aggregate_fit(server_round, kept, failures + moved)

        return Screening

    options = {"rounds": 1, "accept_failures": accept_failures, "fraction_evaluate": 0}
    model, _ = run(screening(FedAvg), app_class, **options, **settings)
    assert_same(model, run(screening(flower.FedAvg), **options)[0])

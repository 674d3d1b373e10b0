from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from served import TASK
from servers import PlainGateway

from fedstream import Client, Coordinator


@pytest.fixture
def remote(served):
    """The shared task's coordinator. It leaves no round open."""
    with Coordinator(served.connection("coordinator")) as coordinator:
        yield coordinator
        if (left := coordinator.open_round(TASK)) is not None:
            left.abort()


@pytest.fixture
def start(remote):
    """Opens the shared task's next round."""

    def next_round(*arguments, **fields):
        ended = remote.state(TASK).last_ended
        number = 1 if ended is None else ended.number + 1
        return remote.start(TASK, number, *arguments, **{"reset": "roster"} | fields)

    return next_round


@pytest.fixture
def invited(served):
    """Makes clients by the id of their token, and closes them."""
    with ExitStack() as stack:
        yield lambda client, key=None, **options: stack.enter_context(
            Client(served.connection(client, **options), key=key)
        )


@pytest.fixture(scope="session")
def plain_gateways(cluster, tmp_path_factory):
    gateways = [PlainGateway(cluster.bootstrap, tmp_path_factory.mktemp("plain")) for _ in range(2)]
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(PlainGateway.start, gateways))
        yield gateways
    finally:
        for gateway in gateways:
            gateway.kill()

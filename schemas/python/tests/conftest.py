import os
import re
import select
import socket
import subprocess
import uuid
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from consortium import HOLDERS, Consortium
from secured_broker import secured_broker
from served import LAUNCHER, REPOSITORY, Served, make_certificates

from fedstream import Client, Connection, Coordinator

os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1,localhost"]))

STARTUP_SECONDS = 600  # The launcher may have to build first.


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in sockets]
    for server in sockets:
        server.close()
    return ports


class Cluster:
    """`fedstream up` in a process of its own. It keeps its ports and data across a kill."""

    def __init__(self, folder, *options):
        kafka_port, web_port = free_ports(2)
        self.bootstrap = f"127.0.0.1:{kafka_port}"
        self.options = list(options)  # Read at each start.
        self._folder = folder
        self._command = [LAUNCHER, "up", "--data-dir", folder / "data"]
        self._command += ["--kafka-port", str(kafka_port), "--web-port", str(web_port)]
        self._command += ["--gateway-port", "0"]
        self.gateway = None  # Its URL, which changes at each start.
        self._process = None

    def start(self):
        """Returns once the job runs. Does nothing if it already does."""
        if self._process is not None:
            return
        errors = self._folder / "stderr.txt"
        quick_start = {"JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Xmx3g"}
        environment = quick_start | os.environ | {"FEDSTREAM_LOG": str(self._folder / "up.log")}
        with errors.open("a") as stderr:
            self._process = subprocess.Popen(
                self._command + self.options, stdout=subprocess.PIPE, stderr=stderr, env=environment
            )
        readable, _, _ = select.select([self._process.stdout], [], [], STARTUP_SECONDS)
        line = self._process.stdout.readline().decode() if readable else ""
        if not line.startswith("ready"):
            self.kill()
            raise RuntimeError(f"fedstream up did not start: {errors.read_text()}")
        self.gateway = line.split()[-1]

    def operator_link(self):
        """That of the newest start."""
        return re.findall(r"http\S+#token=\S+", (self._folder / "stderr.txt").read_text())[-1]

    def kill(self):
        """SIGKILL, for the broker and the job at once."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process.stdout.close()
            self._process = None


@pytest.fixture
def launcher():
    return LAUNCHER


@pytest.fixture(scope="session")
def export_root(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


@pytest.fixture(scope="session")
def secrets(tmp_path_factory):
    """The folder of the gateway's certificates and tokens."""
    if given := os.environ.get("FEDSTREAM_TEST_SECRETS"):
        return Path(given)
    make_certificates(folder := tmp_path_factory.mktemp("secrets"))
    return folder


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, export_root, secrets):
    if bootstrap := os.environ.get("FEDSTREAM_TEST_BOOTSTRAP"):  # Of a run that started this one.
        gateway = os.environ.get("FEDSTREAM_TEST_GATEWAY")
        yield SimpleNamespace(bootstrap=bootstrap, gateway=gateway, start=lambda: None)
        return
    tls = ["--tls-cert", secrets / "gateway.pem", "--tls-key", secrets / "gateway.key"]
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), "--export-root", export_root, *tls)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.kill()


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    """A broker with TLS, logins and a quota, and no job. Its address and its certificate."""
    if given := os.environ.get("FEDSTREAM_TEST_SECURED"):
        yield tuple(given.split(" ", 1))
        return
    with secured_broker(tmp_path_factory.mktemp("secured"), REPOSITORY) as broker:
        yield broker


@pytest.fixture
def connection(cluster):
    cluster.start()  # In case a test failed between a kill and its restart.
    return Connection(cluster.bootstrap, timeout=180)


@pytest.fixture
def served(cluster, secrets):
    cluster.start()
    return Served(cluster, secrets)


@pytest.fixture(scope="session")
def state_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="session")
def secure_task(tmp_path_factory):
    """One for all tests, since each of its tokens costs the start of a JVM."""
    return Consortium(tmp_path_factory.mktemp("consortium"), "held")


@pytest.fixture(scope="module")
def held_task(secure_task, cluster, secrets):
    """The second holder uses the gateway, whose URL another module may change."""
    cluster.start()
    served, (near, far) = Served(cluster, secrets), HOLDERS
    with closing(secure_task) as consortium:
        consortium.start_holder(near, "--bootstrap", cluster.bootstrap)
        token = served.token_file(far, consortium.task)
        address = "--url", served.url, "--token-file", token, "--ca-file", served.ca
        consortium.start_holder(far, *address)
        consortium.await_holders()
        yield consortium


@pytest.fixture
def consortium(held_task, state_dir, monkeypatch):
    """A secure task whose holders run."""
    monkeypatch.setenv("FEDSTREAM_STATE_DIR", str(state_dir))
    return held_task


@pytest.fixture
def task():
    return f"task-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def coordinator(connection):
    with Coordinator(connection) as coordinator:
        yield coordinator


@pytest.fixture
def site(connection):
    """Makes clients by id, and closes them."""
    clients = []

    def make(client_id):
        clients.append(Client(connection, client_id))
        return clients[-1]

    yield make
    for client in clients:
        client.close()

"""Other people's clients and proxies, over TLS with a private CA."""

import re
from pathlib import Path

import pytest
import requests
from models import assert_mean, model
from safetensors.numpy import save_file
from served import LAUNCHER, TASK, run
from servers import PROXY_LOGIN, nginx, tinyproxy, wait_until
from tusclient.client import TusClient

from fedstream import FedstreamError, Timeout


def saved(seed, folder):
    save_file(model(seed), file := folder / f"{seed}.safetensors")
    return file


def test_tus_js_client_and_tuspy_through_nginx(
    start, served, plain_gateways, tmp_path, monkeypatch
):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(served.ca))  # For tuspy.
    round = start(model(0), goal=2)
    login = {"Authorization": f"Bearer {served.token('b')}"}
    metrics = "{" + ",".join(f'"metric {index:04}":1' for index in range(900)) + "}"
    metadata = {"task": TASK, "round": str(round.number), "weight": "3", "metrics": metrics}

    run(
        *("node", Path(__file__).with_name("tus-js") / "upload.js"),
        *(served.url, saved(1, tmp_path), TASK, round.number, 1),
        FEDSTREAM_TOKEN=served.token("a"),
        NODE_EXTRA_CA_CERTS=str(served.ca),
    )
    with (
        nginx(tmp_path, served.folder, plain_gateways) as (url, log),
        saved(2, tmp_path).open("rb") as file,
    ):
        uploader = TusClient(f"{url}/v1/uploads", login).uploader(
            file_stream=file,
            metadata=metadata,
            chunk_size=1_100_000,
        )
        uploader.upload()
        assert uploader.get_offset() == file.seek(0, 2)  # Its answer has 20 KB of headers.
        receipt = requests.get(f"{uploader.url}/receipt?wait=60", headers=login)
        assert receipt.json()["accepted"]
        wait_until(lambda: "/receipt" in log.read_text(), "the log")

    result = round.result()
    assert_mean(result.arrays, (1, model(1)), (3, model(2)))
    assert len(result.metrics) == 900
    id = uploader.url.rpartition("/")[2]
    ports = re.findall(rf'PATCH "/v1/uploads/{id}" 204 .*:(\d+)', log.read_text())
    assert set(map(int, ports)) == {gateway.port for gateway in plain_gateways}
    assert "wait=" not in log.read_text()


def test_requests_shrink_to_a_proxys_limit(start, served, invited, plain_gateways, tmp_path):
    round = start(model(0))
    limit = [("client_max_body_size 0;", "client_max_body_size 1m;")]
    with nginx(tmp_path, served.folder, plain_gateways, limit) as (url, log):
        assert invited("a", url=url).send(TASK, round.number, model(1)).receipt().accepted
    assert re.findall(r'PATCH "\S+" (\d+)', log.read_text())[-4:] == ["413", "204", "204", "204"]
    assert_mean(round.complete().arrays, (1, model(1)))


def test_python_and_java_through_a_proxy(start, served, invited, tmp_path, monkeypatch):
    round = start(model(0), goal=2)
    served.token("a"), served.token("b")

    def tunnels():
        return log.read_text().count('Established connection to host "127.0.0.1"')

    with tinyproxy(tmp_path, served.port) as (port, log), monkeypatch.context() as patch:
        for name in ("https_proxy", "no_proxy", "NO_PROXY"):
            patch.delenv(name, raising=False)
        patch.setenv("HTTPS_PROXY", f"http://site:wrong-secret@127.0.0.1:{port}")
        with pytest.raises(FedstreamError, match="check the login in HTTPS_PROXY") as error:
            invited("a").next_round(TASK)
        assert "secret" not in str(error.value) and not isinstance(error.value, Timeout)

        patch.setenv("NO_PROXY", "127.0.0.1")
        assert invited("a").next_round(TASK).number == round.number
        assert tunnels() == 0

        patch.delenv("NO_PROXY")
        patch.setenv("HTTPS_PROXY", f"http://{':'.join(PROXY_LOGIN)}@127.0.0.1:{port}")
        assert invited("a").send(TASK, round.number, model(1)).receipt().accepted
        assert tunnels() == 1

        patch.setenv("SSL_CERT_FILE", str(served.ca))
        run(
            *(LAUNCHER, "send", "--url", served.url, "--token-file", served.token_file("b")),
            *("--task", TASK, "--round", round.number),
            *("--weight", 3, saved(2, tmp_path)),
        )
        assert tunnels() > 1
    assert f"CONNECT 127.0.0.1:{served.port}" in log.read_text()
    assert_mean(round.result().arrays, (1, model(1)), (3, model(2)))

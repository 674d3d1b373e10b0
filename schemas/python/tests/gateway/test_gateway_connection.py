"""What a connection takes, whom it trusts, and what it makes of a server's answers."""

import json
import pickle
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from served import TASK, make_certificates
from servers import free_port

from fedstream import Client, Connection, Coordinator, FedstreamError, Timeout

URL = "https://127.0.0.1:1"


def test_a_token_is_cleaned_hidden_and_pickled():
    connection = Connection(" HTTPS://127.0.0.1:1/fl/v1/\n", token="\ufeff secret\r\n")
    assert (connection.bootstrap, connection.token) == (URL + "/fl", "secret")
    assert pickle.loads(pickle.dumps(connection)) == connection
    assert "secret" not in repr(connection)


@pytest.mark.parametrize(
    ("address", "options", "cause"),
    [
        (URL, {}, "needs a token"),
        (URL, {"token": "secret word"}, "one word"),
        (URL, {"token": b"secret"}, "one word"),
        (URL, {"token": "secret", "kafka": {"acks": 1}}, "no Kafka settings"),
        ("https://me:secret@127.0.0.1", {"token": "t"}, "no login"),
        (URL + "?token=secret", {"token": "t"}, "no query"),
        ("https://127.0.0.1:99999", {"token": "t"}, "as in https://"),
        ("http://gateway.invalid", {"token": "secret"}, "unencrypted"),
        ("127.0.0.1:1", {"token": "secret"}, "for a gateway"),
    ],
)
def test_a_bad_connection_is_named_without_its_secret(address, options, cause):
    with pytest.raises(FedstreamError, match=cause) as error:
        Connection(address, **options)
    assert "secret" not in str(error.value)


def test_only_a_token_stands_in_for_the_client_id():
    with pytest.raises(FedstreamError, match="needs an id"):
        Client(Connection("127.0.0.1:1"))


def id_of(connection):
    with Client(connection) as client:
        return client.client_id


def test_the_given_ca_and_token_win_over_the_environment(served, tmp_path, monkeypatch):
    connection = served.connection("a")
    make_certificates(tmp_path)
    (tmp_path / "netrc").write_text("default login me password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    saved = tmp_path / "saved on windows.pem"
    saved.write_bytes(b"\xef\xbb\xbf" + served.ca.read_bytes().replace(b"\n", b"\r\n"))
    assert id_of(replace(connection, ca=saved)) == "a"

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(served.ca))
    assert id_of(replace(connection, ca=None)) == "a"
    with pytest.raises(FedstreamError, match="not trusted"):
        id_of(replace(connection, ca=tmp_path / "ca.pem"))

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("SSL_CERT_FILE", str(served.ca))
    assert id_of(replace(connection, ca=None)) == "a"
    with pytest.raises(FedstreamError, match="not trusted"):
        id_of(replace(connection, ca=tmp_path / "ca.pem"))


def test_faults_that_waiting_does_not_cure(served):
    for change, cause in [
        ({"ca": None}, "not trusted .* give its CA file"),
        ({"bootstrap": served.url.replace("127.0.0.1", "localhost")}, "for another name"),
        ({"ca": served.folder / "absent.pem"}, "absent.pem.* cannot be read"),
        ({"ca": served.token_file("a")}, "holds no certificate"),
        ({"token": "unknown"}, "UNAUTHENTICATED"),
    ]:
        with pytest.raises(FedstreamError, match=cause) as error:
            id_of(replace(served.connection("a"), **change))
        assert not isinstance(error.value, Timeout)


def test_nobody_listens():
    with pytest.raises(Timeout, match=r"no gateway answers at .*: Connection refused"):
        id_of(Connection(f"https://127.0.0.1:{free_port()}", token="t", timeout=0.1))


@pytest.fixture
def scripted():
    """A server that gives the listed answers in turn. Gives a connection, and the paths asked."""
    answers, asked = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            status, headers, body = answers.pop(0)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def script(*given):
        answers.extend(given)
        return Connection(f"http://127.0.0.1:{server.server_port}", token="t"), asked

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield script
        server.shutdown()


INVITED = (200, {}, {"task": TASK, "client": "a"})


def test_passing_failures_are_repeated_after_their_pause(scripted, monkeypatch):
    pauses = []
    monkeypatch.setattr("fedstream._gateway.http.time.sleep", pauses.append)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")  # It must not be used.
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    busy = [(status, {"Retry-After": "7"}, b"") for status in (408, 429, 502, 503)]
    assert id_of(scripted(*busy, INVITED)[0]) == "a"
    assert [7 <= pause <= 10.5 for pause in pauses] == [True] * 4


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((307, {"Location": "/elsewhere"}, b""), "follows no redirect"),
        ((200, {}, b"<html>"), "does not answer as a fedstream gateway"),
        ((200, {}, []), "does not answer as a fedstream gateway"),
        ((429, {"Retry-After": "3000"}, b""), "try again in 3000 s"),
    ],
)
def test_other_answers_end_the_call(answer, cause, scripted):
    connection, asked = scripted(answer)
    with pytest.raises(FedstreamError, match=cause):
        id_of(connection)
    assert asked == ["/v1/token"]


def test_a_long_wait_is_made_of_short_polls(scripted):
    states = [{"task": TASK}, {"task": TASK}, {"task": TASK, "open": {"round": "4"}}]
    connection, asked = scripted(*((200, {}, {"version": 7, "state": s}) for s in states))
    with Client(connection) as client:
        assert client.next_round(TASK, timeout=float("inf")).number == 4
    assert asked[1:] == [f"/v1/tasks/{TASK}/state?seen=7&wait=25.000"] * 2


def test_a_download_is_checked_against_its_digest(scripted):
    connection, _ = scripted(INVITED, (200, {}, b"other bytes"))
    with Coordinator(connection) as remote, pytest.raises(FedstreamError, match="DATA_LOSS"):
        remote.model("0" * 64)

"""Against a real broker with TLS and SASL."""

import base64
import json
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fedstream
from fedstream import Client, Connection, Coordinator, FedstreamError

MANUAL = Path(__file__).resolve().parents[3] / "docs/python-client.md"
TWO_CHUNKS = {"w": np.arange(300_000, dtype=np.float32)}
JAAS = 'org.apache.kafka.common.security.plain.PlainLoginModule required username="site-a" '


def login(secured, **settings):
    bootstrap, certificate = secured
    kafka = {"security.protocol": "SASL_SSL", "ssl.ca.location": certificate}
    kafka |= {name.replace("_", "."): value for name, value in settings.items()}
    return Connection(bootstrap, kafka={"sasl.mechanism": "PLAIN", **kafka})


def use_each_kind_of_client(connection, task, folder):
    """The journal asks an admin client for the topic's id."""
    with Coordinator(connection) as coordinator:
        fetched = coordinator.model(coordinator.put_model(task, TWO_CHUNKS))
    np.testing.assert_array_equal(fetched.arrays["w"], TWO_CHUNKS["w"])
    with Client(replace(connection, journal=folder), "site-a") as client:
        assert client.send(task, 1, TWO_CHUNKS).skipped_chunks == 0


def test_the_manuals_sample_logs_in(secured, task, tmp_path, monkeypatch):
    sample = re.search(r"## Logging in.*?```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    sample = sample.replace("kafka:9093", secured[0]).replace("/etc/kafka/ca.pem", secured[1])
    monkeypatch.setenv("KAFKA_PASSWORD", "secret")
    names = {"fedstream": fedstream}
    exec(sample, names)
    use_each_kind_of_client(names["connection"], task, tmp_path)


def test_settings_as_brokers_manuals_give_them_for_java(secured, task, tmp_path):
    jaas = JAAS + "password = 'secret' ;"
    connection = login(secured, sasl_jaas_config=jaas, request_timeout_ms=60_000)
    use_each_kind_of_client(connection, task, tmp_path)


def test_a_token_from_a_callback(secured, task, tmp_path):
    def token(_):
        expiry = time.time() + 3_600
        parts = {"alg": "none"}, {"sub": "site-a", "exp": expiry}
        encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
        return "".join(part.decode().rstrip("=") + "." for part in encoded), expiry

    connection = login(secured, sasl_mechanism="OAUTHBEARER")
    connection = replace(connection, kafka={**connection.kafka, "oauth_cb": token})
    use_each_kind_of_client(connection, task, tmp_path)


@pytest.mark.parametrize(
    ("jaas", "code"), [(JAAS + 'password="wrong";', "UNAUTHENTICATED"), (JAAS, "INVALID_ARGUMENT")]
)
def test_a_login_that_fails_says_so(jaas, code, secured, task):
    connection = login(secured, sasl_jaas_config=jaas)
    with pytest.raises(FedstreamError) as failure, Client(connection, "a") as client:
        client.send(task, 1, TWO_CHUNKS)
    assert failure.value.code == code

import os

import pytest

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"  # Flower reads it on import.


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in (
        *("BOOTSTRAP", "PREFIX", "TIMEOUT", "KAFKA_CONFIG", "KEY_FILE", "TASK", "RESUME"),
        *("URL", "TOKEN", "TOKEN_FILE", "CA_FILE", "POLICY_FILE"),
    ):
        monkeypatch.delenv(f"FEDSTREAM_{name}", raising=False)


@pytest.fixture
def settings(connection, task):
    return {"connection": connection, "task": task}


@pytest.fixture
def account(coordinator, task):
    """By node: the weights of a round's members, and the causes of its rejections."""

    def of_round(number):
        manifest = coordinator.round(task, number).manifest()
        members = {int(member.client): member.weight for member in manifest.members}
        return members, {int(receipt.client): receipt.cause for receipt in manifest.rejections}

    return of_round

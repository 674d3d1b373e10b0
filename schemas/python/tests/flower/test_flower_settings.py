import re
import shlex
from pathlib import Path

import pytest
import tomllib
from flwr.common.config import fuse_dicts, parse_config_args
from local_grid import LocalGrid
from toy_app import client_app, initial

from fedstream import Connection, FedstreamError
from fedstream.flower import FedAvg
from fedstream.flower._settings import Settings

DEFAULTS = Connection("127.0.0.1:1", "default")


def test_config_wins_over_the_environment_unless_it_is_empty(monkeypatch):
    monkeypatch.setenv("FEDSTREAM_BOOTSTRAP", "127.0.0.1:2")
    monkeypatch.setenv("FEDSTREAM_TIMEOUT", " 90s\n")
    monkeypatch.setenv("FEDSTREAM_RESUME", "True")
    config = {"fedstream-bootstrap": "127.0.0.1:3", "fedstream-timeout": ""}

    assert Settings(config).connection(DEFAULTS) == Connection("127.0.0.1:3", "default", 90)
    assert Settings({}).flag("resume") is True
    assert Settings({"fedstream-resume": False}).flag("resume") is False


def test_credentials_go_only_to_brokers_that_the_site_names(tmp_path):
    path = tmp_path / "kafka.json"
    path.write_text('\ufeff{"sasl.username": "site"}\r\n')
    config = {"fedstream-kafka-config": str(path)}

    with pytest.raises(FedstreamError, match="needs fedstream-bootstrap"):
        Settings(config).connection(DEFAULTS)
    config["fedstream-bootstrap"] = "127.0.0.1:2"
    assert Settings(config).connection(DEFAULTS).kafka == {"sasl.username": "site"}


def test_a_token_goes_only_to_a_url_that_the_site_names(tmp_path):
    (tmp_path / "token").write_text("\ufeffsecret\r\n")
    config = {"fedstream-token-file": str(tmp_path / "token")}

    with pytest.raises(FedstreamError, match="needs fedstream-url"):
        Settings(config).connection(DEFAULTS)
    config["fedstream-url"] = "https://127.0.0.1:2"
    assert Settings(config).connection(DEFAULTS).token == "secret"


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("fedstream-resume", "maybe", "true or false"),
        ("fedstream-resume", True, "set fedstream-task"),
        ("fedstream-timeout", "soon", "in seconds"),
        ("fedstream-token", "secret", "sends the run config to every node"),
        ("fedstream-url", "https://127.0.0.1:2", "not both"),
        ("fedstream-timeout", -1, "above 0"),
        ("fedstream-kafka-config", "absent.json", "absent.json"),
    ],
)
def test_a_bad_setting_is_named(key, value, cause, cluster):
    grid = LocalGrid(
        client_app(), run_config={"fedstream-bootstrap": cluster.bootstrap, key: value}
    )
    with pytest.raises(FedstreamError, match=cause):
        FedAvg().start(grid, initial())


def test_flower_takes_the_manuals_restart_command():
    manual = (Path(__file__).resolve().parents[4] / "docs/flower.md").read_text()
    declared = tomllib.loads(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    *_, overrides = shlex.split(re.search(r"^flwr run .*", manual, re.MULTILINE)[0])
    config = fuse_dicts(declared["tool"]["flwr"]["app"]["config"], parse_config_args([overrides]))
    assert (Settings(config).text("task"), Settings(config).flag("resume")) == ("mnist", True)

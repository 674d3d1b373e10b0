"""Runs a part of these tests with the lowest versions that the package declares."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]
BOUNDS = re.findall(r'"([\w-]+)>=([\d.]+)"', (PACKAGE / "pyproject.toml").read_text())
FLOORS = dict(reversed(BOUNDS))  # The package's own come first, and an extra may ask for more.

CLIENT = [
    "test_logins.py",
    "test_rounds.py::test_a_weighted_mean_in_the_declared_order",
    "test_rounds.py::test_timeouts_say_what_was_awaited",
    "test_consortium.py::test_a_roster_holds_each_site_to_its_key_and_weight",
    "test_start.py::test_a_mistake_is_named_and_starts_nothing",
    "test_start.py::test_a_config_reaches_the_sites_as_it_is",
    "test_start.py::test_durations_as_the_command_line_takes_them",
    "gateway/test_gateway_connection.py",
    "gateway/test_gateway_rounds.py::test_a_round_reads_the_same_as_over_kafka",
    "gateway/test_gateway_resume.py::test_an_upload_and_a_download_go_on_and_print_nothing",
]
FLOWER = [
    "flower/test_flower_strategy.py::test_agrees_with_flower_and_no_tensor_reaches_the_server",
    "flower/test_flower_rules.py::test_clipping_agrees_with_flower_and_an_error_cancels_the_round",
    "flower/test_flower_legacy.py::test_agrees_with_flower",
    "flower/test_flower_gateway.py::test_the_legacy_strategy_finds_each_members_metrics",
]


def run(*command, **environment):
    done = subprocess.run(
        command, cwd=PACKAGE / "tests", env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("lowest", "tests"),
    [
        (
            ["confluent-kafka", "cryptography", "numpy", "protobuf", "requests", "tqdm", "urllib3"],
            CLIENT,
        ),
        (["confluent-kafka", "flwr"], FLOWER),  # Flower asks for newer ones of the others.
    ],
    ids=["client", "flower"],
)
def test_with_the_lowest_versions(lowest, tests, connection, secured, served, tmp_path):
    uv, python = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "bin/python"
    pins = [f"{name}=={FLOORS[name]}" for name in lowest]
    run(*uv, "venv", "--python", sys.executable, tmp_path)
    install = [
        "pip",
        "install",
        "--python",
        python,
        "--editable",
        PACKAGE,
        "pytest",
        "safetensors",
        *pins,
    ]
    run(*uv, *install, UV_SYSTEM_CERTS="1")
    run(
        *(python, "-m", "pytest", "-p", "no:cacheprovider", *tests),
        FEDSTREAM_TEST_BOOTSTRAP=connection.bootstrap,
        FEDSTREAM_TEST_GATEWAY=served.url,
        FEDSTREAM_TEST_SECRETS=str(served.folder),
        FEDSTREAM_TEST_SECURED=" ".join(secured),
    )

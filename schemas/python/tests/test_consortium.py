import shutil
import stat
import subprocess
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from safetensors.numpy import save_file

from fedstream import Client, FedstreamError, Participant, Refused, SigningKey, Timeout
from fedstream._broker import Broker

MODEL = {"w": np.array([1, 2, 3], np.float32)}
TWO_CHUNKS = {"w": np.ones(300_000, np.float32)}


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cause(client, task, model=MODEL, **options):
    return client.send(task, 1, model, **options).receipt().cause


def test_a_roster_holds_each_site_to_its_key_and_weight(
    coordinator, connection, site, task, tmp_path
):
    key = SigningKey.create(tmp_path / "key")
    roster = [Participant("Zürich", 10, key.public_key), "b", {"client": "c"}]
    round = coordinator.start(task, 1, TWO_CHUNKS, roster=roster, exclude=["c"])

    assert cause(site("Zürich"), task, TWO_CHUNKS, weight=10) == "BAD_SIGNATURE"
    assert cause(site("c"), task) == "EXCLUDED"
    assert cause(site("d"), task) == "NOT_ON_ROSTER"
    with Client(connection, "Zürich", key=key) as signer:
        assert cause(signer, task, TWO_CHUNKS, weight=11) == "BAD_WEIGHT"
        assert cause(signer, task, TWO_CHUNKS, weight=10) is None

    manifest = round.complete().manifest
    assert [member.client for member in manifest.members] == ["Zürich"]
    assert manifest.software_version


def test_an_update_for_the_current_round_is_signed_over_its_base(
    coordinator, connection, task, tmp_path
):
    roster = [Participant("a", public_key=SigningKey.create(tmp_path / "key").public_key)]
    run = coordinator.start(task, 1, base=MODEL, goal=5, asynchronous=True, roster=roster)

    with Client(connection, "a", key=tmp_path / "key") as client:
        assert client.send(task, "current", MODEL, base=0).receipt().accepted
    run.end_run()


def test_keys_pass_between_python_and_the_command_line(
    launcher, coordinator, connection, task, tmp_path
):
    printed = run(launcher, "keygen", "-o", tmp_path / "java").strip()
    assert SigningKey.read(tmp_path / "java").public_key == printed

    roster = [Participant("a", public_key=SigningKey.create(tmp_path / "python").public_key)]
    round = coordinator.start(task, 1, MODEL, roster=roster)
    save_file(MODEL, tmp_path / "update")
    address = ["--bootstrap", connection.bootstrap, "--task", task, "--round", "1", "--client", "a"]
    run(launcher, "send", *address, "--no-wait", "--key", tmp_path / "python", tmp_path / "update")
    assert round.complete().manifest.status.included == 1


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_openssls_keys_sign_as_an_editor_saves_them(coordinator, connection, task, tmp_path):
    file = tmp_path / "key"
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", file)
    roster = [Participant("a", public_key=run("openssl", "pkey", "-in", file, "-pubout"))]
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b" \r\n"))
    round = coordinator.start(task, 1, MODEL, roster=roster)

    with Client(connection, "a", key=file) as client:
        assert cause(client, task) is None
    round.complete()


def test_a_key_file_is_private_and_never_replaced(tmp_path):
    SigningKey.create(tmp_path / "key")
    (tmp_path / "text").write_text("no key")

    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    with pytest.raises(FedstreamError, match="never replaced"):
        SigningKey.create(tmp_path / "key")
    with pytest.raises(FedstreamError, match="no unencrypted Ed25519"):
        SigningKey.read(tmp_path / "text")
    with pytest.raises(FedstreamError, match="cannot be read"):
        SigningKey.read(tmp_path / "absent")


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"roster": []}, "roster is empty"),
        ({"roster": {"a": "its key"}}, "must be a list"),
        ({"exclude": "abc"}, "must be a list"),
        ({"grace": -1}, "the grace"),
    ],
)
def test_a_start_that_would_mean_something_else_raises(coordinator, task, keywords, words):
    with pytest.raises(FedstreamError, match=words):
        coordinator.start(task, 1, MODEL, **keywords)


def test_a_round_names_who_is_missing_and_its_deadline_moves(coordinator, site, task):
    closing = {"goal": 1, "grace": 3600, "deadline": 3600, "wait_for_minimum": True}
    round = coordinator.start(task, 1, MODEL, roster=["a", "b"], **closing)
    opened = coordinator.state(task).open

    assert round.extend(timedelta(hours=1)) == opened.deadline + timedelta(hours=1)
    assert cause(site("a"), task) is None
    assert cause(site("b"), task, {"w": MODEL["w"] * np.nan}) == "NOT_FINITE"
    [missing] = round.report().missing
    assert (missing.client, missing.last_rejection.cause) == ("b", "NOT_FINITE")
    assert coordinator.state(task).open.deadline == opened.deadline + timedelta(hours=1)

    assert cause(site("b"), task) is None
    assert round.manifest().start["wait_for_minimum"]
    assert round.report().status.included == 2


def test_a_timeout_names_the_missing_sites(coordinator, site, task):
    round = coordinator.start(task, 1, MODEL, roster=["a", "b", "c"])
    site("a").send(task, 1, MODEL)
    site("b").send(task, 1, {"w": MODEL["w"] * np.nan})
    with pytest.raises(Timeout, match=r"1 included.*missing 'b' \(rejected: NOT_FINITE\), 'c'"):
        round.result(timeout="100ms")


def test_a_task_keeps_its_roster_and_exclusions_until_they_are_dropped(coordinator, site, task):
    def causes(number, **fields):
        round = coordinator.start(task, number, MODEL, **fields)
        found = [client.send(task, number, MODEL).receipt().cause for client in clients]
        round.abort()
        return found

    clients = [site(name) for name in "abc"]
    assert causes(1, roster=["a", "b"], exclude=["b"]) == [None, "EXCLUDED", "NOT_ON_ROSTER"]
    assert causes(2) == [None, "EXCLUDED", "NOT_ON_ROSTER"]
    assert causes(3, reset=["roster"]) == [None, "EXCLUDED", None]
    assert causes(4, exclude=[]) == [None, None, None]


@pytest.mark.parametrize("model", [MODEL, TWO_CHUNKS], ids=["whole", "chunked"])
@pytest.mark.parametrize(
    "header", [{"metrics": '{"loss":9}'}, {"format": "npz"}, {"base": "0" * 64}], ids=",".join
)
def test_a_signature_covers_every_header(model, header, coordinator, connection, task, tmp_path):
    key = SigningKey.create(tmp_path / "key")
    round = coordinator.start(task, 1, model, roster=[Participant("a", None, key.public_key)])
    write = Broker.write

    def with_a_changed_copy(broker, topic, records):
        first, *others = records
        write(broker, topic, [replace(first, headers={**first.headers, **header})])
        return write(broker, topic, [first, *others])

    with Client(connection, "a", key=key) as signer, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Broker, "write", with_a_changed_copy)
        assert signer.send(task, 1, model, metrics={"loss": 1}).receipt().accepted

    manifest = round.complete().manifest
    assert (manifest.metrics, manifest.status.rejections) == ({"loss": 1}, {"BAD_SIGNATURE": 1})


def test_a_deleted_task_is_unlisted_until_it_starts_again(coordinator, site, task):
    def listed():
        return task in [state.task for state in coordinator.tasks()]

    round = coordinator.start(task, 1, MODEL)
    with pytest.raises(Refused):
        coordinator.delete_task(task)
    site("a").send(task, 1, MODEL)
    round.complete()
    assert listed()
    assert task in coordinator.tasks()
    assert coordinator.tasks()[task].newest_result.number == 1

    coordinator.delete_task(task)
    assert not listed()
    assert coordinator.newest_model(task) is None

    assert coordinator.start(task, 2, MODEL).abort().follows_deletion
    assert listed()
    assert coordinator.newest_model(task) is None

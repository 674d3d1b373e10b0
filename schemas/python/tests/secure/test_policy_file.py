"""A policy has one digest, however it is written."""

import base64
import json

import pytest
from consortium import Consortium

from fedstream import FedstreamError
from fedstream._secure.policy import Policy

X509 = bytes.fromhex("302a300506032b6570032100")


@pytest.fixture
def content(tmp_path):
    content = Consortium(tmp_path, "étude").content | {"bound": 1024}
    content["roster"][0]["client"], content["roster"][1]["client"] = "7", "1.50"
    return content


@pytest.fixture
def read(tmp_path):
    def of(text):
        (file := tmp_path / "other.json").write_bytes(
            text.encode() if isinstance(text, str) else text
        )
        return Policy.read(file)

    return of


def loosely(content):
    """The same policy, in every other spelling at once."""
    keys = [bytes.fromhex(site["publicKey"]) for site in content["roster"]]
    pem = base64.b64encode(X509 + keys[0]).decode()
    spellings = [
        f"-----BEGIN PUBLIC KEY-----\n{pem}\n-----END PUBLIC KEY-----\n",
        base64.b64encode(keys[1]).decode(),
        base64.urlsafe_b64encode(keys[2]).decode().rstrip("="),
        f" {keys[3].hex().upper()} ",
        base64.b64encode(X509 + keys[4]).decode(),
    ]
    roster = [
        {"MAX-WEIGHT": " 5e2", "public_key": key, "Client": site["client"]}
        for site, key in zip(content["roster"], spellings, strict=True)
    ]
    loose = {
        "Roster": roster[::-1],
        "holders": [holder | {"maxWeight": 1} for holder in content["holders"][::-1]],
        "metrics": content["metrics"][::-1],
        "bound": None,
        " min_members": "3.0",
        "TASK": content["task"],
    }
    text = json.dumps(loose, indent=1, ensure_ascii=False).replace("\\n", "\n")
    text = text.replace('"7"', "7").replace('"1.50"', "1.50").replace("null", "NULL")
    return "\ufeff" + text.replace("\n", "\r\n")


def test_every_spelling_has_the_digest_that_the_job_takes(
    content, read, coordinator, task, tmp_path
):
    content["task"] = task + "é"
    digest = read(json.dumps(content)).digest
    assert read(loosely(content)).digest == digest
    coordinator.start(content["task"], 1, {"w": [0.0]}, policy=tmp_path / "other.json").abort()
    start = coordinator.round(content["task"], 1).manifest().start
    assert start["resolved"]["policy_sha256"] == digest


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ('"bound"', '"bounds"', "no field 'bounds': did you mean bound?"),
        ('"bound"', '"min_members": 4, "bound"', "minMembers is given twice"),
        ('"bound"', '"bound": 1, "bound"', "bound is given twice"),
        ("1024", "1024,", "not valid JSON at line 1"),
        ("]}", "]", "it ends too early"),
        ("1024", "NaN", "has no NaN"),
        ("1024", '"1_024"', "bound must be a number"),
        ("1024", "1e999", "bound must be a number"),
        ("1024", "0", "bound must be finite and at least 1e-9"),
        ("1024", "1e9", r"a step of 2\^-20"),
        ('"minMembers": 3', '"minMembers": 2', "from 3 to the 5 sites"),
        ('"minMembers": 3', '"minMembers": 3.5', "must be a whole number"),
        ("500", "null", r"roster\[0\].maxWeight is null"),
        (', "maxWeight": 500', "", "site '7': it needs a maxWeight"),
        ('"site-2"', '"site-3"', "the site 'site-3' is given twice"),
        ('"site-2"', r'"\ud800"', "must be Unicode text"),
        ('"accuracy"', '"loss"', "the metric 'loss' is given twice"),
        ('["loss", "accuracy"]', '"loss"', "metrics must be a list"),
        ('"holders": [', '"holders": ["c", ', "holder 'c': it needs its publicKey"),
        ('"publicKey": "', '"publicKey": "0', "no Ed25519 key"),
        ('"publicKey": "', '"publicKey": "PRIVATE KEY', "is a private one"),
        pytest.param("{", "{" + " " * 2**20, "more than 1048576 bytes", id="large"),
        pytest.param("{", "[" * 100_000, "nested too deep|not valid JSON", id="deep"),
    ],
)
def test_a_fault_gets_one_sentence(content, read, old, new, why):
    with pytest.raises(FedstreamError, match=f"the policy file .*other.json': .*({why})"):
        read(json.dumps(content).replace(old, new, 1))


def test_keys_and_files_that_will_not_do(content, read, tmp_path):
    with pytest.raises(FedstreamError, match="not UTF-8"):
        read(json.dumps(content).encode("utf-16"))
    with pytest.raises(FedstreamError, match="cannot be read: No such file"):
        Policy.read(tmp_path / "absent.json")
    content["roster"][0]["publicKey"] = content["roster"][1]["publicKey"].upper()
    with pytest.raises(FedstreamError, match=r"a site's publicKey .* is given twice"):
        read(json.dumps(content))
    content["roster"][0]["publicKey"] = "02" + "00" * 31  # Off the curve.
    with pytest.raises(FedstreamError, match="no Ed25519 key"):
        read(json.dumps(content))

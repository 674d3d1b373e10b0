"""What `start` makes of its arguments."""

import math
from datetime import timedelta

import numpy as np
import pytest
from safetensors.numpy import save

from fedstream import Checkpoint, FedstreamError, Participant, TensorSpec

MODEL = {"w": np.zeros(1, np.float32)}


@pytest.mark.parametrize("rule", [{"median": None}, " Median", {"trimmed-mean": {"beta": 0.4}}])
def test_a_robust_rule_is_never_taken_for_the_mean(rule, coordinator, site, task):
    round = coordinator.start(task, 1, MODEL, rule=rule)
    for name, value in zip("abc", (1, 1, 1e6), strict=True):
        site(name).send(task, 1, {"w": MODEL["w"] + value})
    assert round.complete().arrays["w"] == [1]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"rule": "fedavg"}, "the rules are sum, mean, .*fedAdam.*FedAvg and FedProx are 'mean'"),
        ({"rule": {"median": {}, "mean": {}}}, "rule must be one rule"),
        ({"rule": {"median": True}}, "rule.median must be a dict"),
        ({"rule": {"fedAdam": {"lr": 0.1}}}, "no field 'lr': it takes eta, beta_1"),
        ({"rule": {"fedAdam": {"beta1": 0.5, "beta_1": 0.9}}}, "beta_1 is given twice"),
        ({"rule": {"krum": {"malicious": 1.5}}}, "malicious must be a whole number"),
        ({"compression": "zip"}, "unknown compression 'zip': the forms are int8, top_k"),
        ({"compression": True}, "compression must be one form, as in 'int8'"),
        ({"compression": {}}, "compression must be int8 or topK"),
        ({"compression": {"top_k": 0.1}}, "compression.top_k must be a dict"),
        ({"compression": {"topK": {"share": 5}}}, "share must be above 0 and at most 1"),
        ({"tensor_rules": {"w": None}}, "names no rule"),
        ({"min_clients": 1, "minClients": 2}, "min_clients is given twice"),
        ({"tensors": [{"name": "v", "dtype": "float32"}]}, "tensors are given twice"),
        ({"gaol": 3}, "did you mean 'goal'"),
        ({"goal": True}, "goal must be a whole number"),
        ({"goal": 2**63}, "goal must be a whole number"),
        ({"deltas": "no"}, "deltas must be True or False"),
        ({"deadline": "soon"}, "the deadline must be in seconds, or as in '10m'"),
        ({"deadline": math.inf}, "the deadline must be above 0 and finite"),
        ({"roster": ["a", Participant("b", public_key="")]}, r"roster\[1\].public_key is ''"),
        ({"roster": [Participant("a", public_key=None)]}, "public_key is None"),
        ({"roster": [{"client": "a", "publicKey": " "}]}, "public_key is ' '"),
        ({"roster": [{"client": "a", "publicKey": None}]}, "public_key is None"),
        ({"roster": [{"client": "a", "maxWeight": 1, "max_weight": 9}]}, "given twice"),
        ({"privacy": {"clip_norm": 1, "noise_multiplier": None}}, "noise_multiplier is None"),
        ({"privacy": {"clip_norm": 1, "max_epsilon": None}}, "max_epsilon is None"),
        ({"rule": {"krum": {"malicious": None}}}, "malicious is None"),
        ({"privacy": {"clip_norm": math.nan}}, "clip_norm must be a finite number"),
        ({"privacy": True}, "privacy must be a dict"),
        ({"config": {"seed": 2**53 + 1}}, r"config\['seed'\] is 9007199254740993"),
        ({"config": {"a": [{"b": np.uint64(2**64 - 1)}]}}, r"config\['a'\]\[0\]\['b'\]"),
        ({"config": {"rate": math.nan}}, r"config\['rate'\] is nan"),
        ({"config": {1: "a", "1": "b"}}, "given twice"),
        ({"config": {"a": {1}}}, "it holds a set"),
        ({"metadata": {"epoch": [1]}}, r"metadata\['epoch'\] must be text"),
    ],
)
def test_a_mistake_is_named_and_starts_nothing(keywords, words, coordinator, task):
    with pytest.raises(FedstreamError, match=words) as refusal:
        coordinator.start(task, 1, MODEL, **keywords)
    assert refusal.value.code == "INVALID_ARGUMENT"


def test_a_config_reaches_the_sites_as_it_is(coordinator, site, task):
    config = {"seed": 2**53, "id": str(2**64), "none": None, "empty": {}, "deep": [[], {"a": True}]}
    coordinator.start(task, 1, MODEL, config={**config, "sizes": np.arange(2)})
    assert site("a").next_round(task).config == {**config, "sizes": [0, 1]}


def test_durations_as_the_command_line_takes_them(coordinator, task):
    round = coordinator.start(task, 1, MODEL, goal=1, deadline="10m", grace=" 1.5 H")
    opened = coordinator.state(task).open
    assert (opened.start["deadline"], opened.start["grace"]) == ("600s", "5400s")
    assert round.extend("500ms") == opened.deadline + timedelta(seconds=0.5)


def test_a_repeated_start_names_what_differs(coordinator, task):
    coordinator.start(task, 1, MODEL, goal=2)
    with pytest.raises(FedstreamError, match="goal"):
        coordinator.start(task, 1, MODEL, goal=3)


def test_the_result_keeps_the_metadata_of_the_like_model(coordinator, site, task):
    metadata = {"format": "np", "licence": "é"}
    like = Checkpoint("safetensors", bytearray(save(MODEL, metadata)), "")
    round = coordinator.start(task, 1, like)
    site("a").send(task, 1, MODEL)
    assert round.complete().metadata == metadata


@pytest.mark.parametrize("count", [37_000, 100_000])
def test_a_mixture_of_experts_starts(count, coordinator, site, task):
    names = (
        f"model.layers.{n // 768}.mlp.experts.{n // 3 % 256}.w{n % 3}.weight" for n in range(count)
    )
    model = dict.fromkeys(names, np.ones((1, 2), np.float32))
    round, client = coordinator.start(task, 1, model), site("a")
    specs = tuple(TensorSpec(name, "float32", (1, 2)) for name in model)
    assert client.next_round(task).tensors == specs

    client.send(task, 1, model)
    result = round.complete()
    assert list(result.arrays) == list(model)
    assert result.manifest.tensors == specs

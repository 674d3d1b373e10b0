"""What a Start is told of a model, with no cluster."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from fedstream import TensorSpec, _tensors
from fedstream._declarations import declare


def ties(model):
    return {spec.name: spec.same_as for spec in declare(model) if spec.same_as}


def tied(device="cpu"):
    model = nn.ModuleDict({name: nn.Linear(2, 2, False, device) for name in "abc"})
    model.c.weight = model.a.weight
    return model


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_shared_weights_are_ties(device):
    model = tied(device)
    assert ties(model) == ties(model.state_dict()) == {"c.weight": "a.weight"}
    assert ties(dict(model.named_parameters(remove_duplicate=False))) == {"c.weight": "a.weight"}


def test_nothing_else_is_a_tie():
    square, array, empty = torch.zeros(2, 2), np.zeros(2), torch.zeros(0)
    model = {"square": square, "twice": square, "equal": square.clone(), "transposed": square.T}
    model |= {"row": square[0], "next row": square[1], "bits": square.view(torch.int32)}
    model |= {"array": array, "array twice": array, "empty": empty, "empty too": empty.detach()}
    assert ties(model) == {}


def test_a_buffer_is_found_under_the_name_that_a_hook_gives_it():
    def rename(module, state, *_):
        state["renamed"] = state.pop("scale")

    model = nn.Linear(1, 1)
    model.register_buffer("scale", torch.ones(1))
    model.register_state_dict_post_hook(rename)
    assert [spec.name for spec in declare(model) if spec.buffer] == ["renamed"]


def test_the_base_adds_what_the_like_model_does_not_know():
    base = tied()
    base.register_buffer("mask", torch.tensor([0, -torch.inf]))
    like = [TensorSpec(spec.name, "float16", spec.shape) for spec in declare(base)]
    mask, _, _, copy = declare(like, base)
    assert (mask.dtype, mask.buffer, mask.infinities) == ("float16", True, (1, -1))
    assert copy.same_as == "a.weight"


@pytest.mark.parametrize("dtype", ["float8_e5m2", "float16", "bfloat16", "float32", "float64"])
def test_run_lengths_of_every_short_mask_across_blocks(dtype, monkeypatch):
    monkeypatch.setattr(_tensors, "_BLOCK_ELEMENTS", 2)
    for values in itertools.product([0.0, np.inf, -np.inf], repeat=5):
        expected, finite = [], 0
        for value, run in itertools.groupby(values):
            length = len(list(run))
            if value:
                expected += finite, int(np.sign(value)) * length
            finite = 0 if value else length
        [spec] = declare({"mask": torch.tensor(values).to(getattr(torch, dtype))})
        assert spec.infinities == tuple(expected), values

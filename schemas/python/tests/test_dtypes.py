import ml_dtypes
import numpy as np
import pytest
import torch


def mean_of(coordinator, site, task, updates, weights=None, **fields):
    round = coordinator.start(task, 1, updates[0], **fields)
    for index, update in enumerate(updates):
        sent = site(str(index)).send(task, 1, update, weight=weights and weights[index])
        assert sent.receipt().message == ""
    return round.complete()


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_from_pytorch_and_numpy(name, coordinator, site, task):
    dtype = getattr(torch, name)
    updates = [
        {"w": torch.tensor([1, 2]).to(dtype)},
        {"w": np.array([2, 4], getattr(ml_dtypes, name))},
    ]
    result = mean_of(coordinator, site, task, updates)

    assert (result.arrays["w"].dtype.name, result.arrays["w"].tolist()) == (name, [1.5, 3])
    assert (result.state_dict()["w"].dtype, result.state_dict()["w"].tolist()) == (dtype, [1.5, 3])


@pytest.mark.parametrize("name", ["complex64", "complex128"])
def test_complex_numbers(name, coordinator, site, task):
    half = torch.ones(2, dtype=torch.bfloat16)
    conjugated = torch.tensor([1 - 6j], dtype=getattr(torch, name)).conj()
    updates = [{"file": np.array([1 + 2j], name), "b": half}, {"file": conjugated, "b": half}]
    result = mean_of(coordinator, site, task, updates, [1, 3])

    np.testing.assert_array_equal(result.arrays["file"], np.array([1 + 5j], name), strict=True)
    torch.testing.assert_close(result.state_dict()["b"], half)


def test_floats_of_any_width_count(coordinator, site, task):
    others = (torch.float16, torch.bfloat16, torch.float64)
    updates = [{"w": torch.tensor([1.0, 2])}]
    updates += [{"w": torch.tensor([3, 6], dtype=dtype)} for dtype in others]
    result = mean_of(coordinator, site, task, updates)
    np.testing.assert_array_equal(result.arrays["w"], np.float32([2.5, 5]), strict=True)

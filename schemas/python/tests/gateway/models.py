"""Models of several chunks, in which a misplaced byte shows."""

import numpy as np


def model(seed, chunks=3):
    values = np.random.default_rng(seed).integers(1000, size=chunks * 225_000 - 1000)
    return {"b": np.full(3, seed, np.float32), "w": values.astype(np.float32)}


def assert_mean(arrays, *weighted):
    """`weighted` has pairs of a weight and a model."""
    weights, models = zip(*weighted, strict=True)
    assert arrays.keys() == models[0].keys()
    for name, values in arrays.items():
        mean = np.average([m[name] for m in models], axis=0, weights=weights)
        np.testing.assert_allclose(values, mean, rtol=1e-6)

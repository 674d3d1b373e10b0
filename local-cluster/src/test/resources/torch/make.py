"""Writes the files in this folder. Run it there, with PyTorch and safetensors installed."""

import argparse
import os

import numpy
import safetensors.torch
import torch


class Command:
    def __reduce__(self) -> tuple[object, ...]:
        return os.system, ("true",)


def counting(*shape: int) -> torch.Tensor:
    return torch.arange(1.0, 1 + torch.Size(shape).numel()).reshape(shape)


flat, emb = counting(12), counting(3, 2)
model = {
    "emb": emb,
    "head": emb.detach(),
    "equal": emb.clone(),
    "transposed": emb.t(),
    "channels_last": counting(2, 3, 2, 2).to(memory_format=torch.channels_last),
    "offset": flat[4:8],
    "column": flat.reshape(3, 4)[:, 1],
    "expanded": flat[:2].expand(3, 2),
    "windows": flat.unfold(0, 4, 2),
    "parameter": torch.nn.Parameter(counting(2)),
    "scalar": torch.tensor(7),
    "empty": torch.zeros(0, 3),
    "mask": torch.tensor([0, -torch.inf, -torch.inf, 0, torch.inf]),
}
for name in [
    "float16",
    "bfloat16",
    "float64",
    "int8",
    "int16",
    "int32",
    "uint8",
    "bool",
    "complex64",
]:
    model[name] = counting(2, 2).to(getattr(torch, name)).t()
torch.save(model, "legacy.pt", _use_new_zipfile_serialization=False)
for name in ["uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"]:
    model[name] = counting(3).to(getattr(torch, name))[1:]
torch.save(model, "model.pt")
torch.save(model, "protocol5.pt", pickle_protocol=5)
dense = {k: v.detach().clone(memory_format=torch.contiguous_format) for k, v in model.items()}
safetensors.torch.save_file(dense, "model.safetensors")

layer = torch.nn.Linear(2, 1, bias=False)
optimiser = torch.optim.Adam(layer.parameters())
layer(counting(2)).sum().backward()
optimiser.step()
layer.weight.data = counting(1, 2)
weights = layer.state_dict()
training = {
    "epoch": 3,
    "loss": torch.tensor(0.5),
    "best": numpy.float64(0.9),
    "args": argparse.Namespace(lr=0.1),
    "rng": torch.zeros(4, dtype=torch.uint8),
    "adam": optimiser.state_dict(),
    "scheduler": torch.optim.lr_scheduler.MultiStepLR(optimiser, [1]).state_dict(),
}
torch.save(training | {"state_dict": weights}, "state_dict.pth")
torch.save(training | {"model_state_dict": weights}, "model_state_dict.pth")
torch.save({"model": {"module": weights}, "model_ema": {"weight": flat}}, "nested.pth")
torch.save({"generator": weights, "discriminator": weights}, "two.pt")
torch.save({"model": weights, "classifier": weights}, "half.pt")
torch.save(flat, "bare.pt")
torch.save(layer, "module.pt")
torch.save({"state_dict": weights, "hook": Command()}, "command.pt")
torch.save({"w": emb.to_sparse()}, "sparse.pt")
torch.save({"w": emb.to(torch.complex64).conj()}, "conjugate.pt")
torch.save({"w": torch.zeros(1).expand(1 << 20, 1 << 20)}, "vast.pt")
torch.save({"w": torch.tensor([1 + 2j], dtype=torch.complex128)}, "complex128.pt")
torch.serialization.set_crc32_options(False)
torch.save(weights, "unchecked.pt")

"""Trains a language model to predict the next token."""

import torch
from torch import Tensor, nn


def loss_of(model: nn.Module, tokens: Tensor) -> Tensor:
    logits = model(tokens).logits[:, :-1]
    return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def train(
    model: nn.Module, optimizer: torch.optim.Optimizer, passages: Tensor, steps: int, batch: int
) -> float:
    """Gives the mean loss."""
    total = 0.0
    for _ in range(steps):
        loss = loss_of(model, passages[torch.randint(len(passages), (batch,))])
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        total += loss.item()
    return total / steps

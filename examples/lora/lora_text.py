"""The text to learn: Python's language reference, which comes with the interpreter."""

from collections.abc import Callable
from pydoc_data.topics import topics

import torch
from torch import Tensor

LENGTH = 64


def share_of(
    site: int, sites: int, tokenize: Callable[[str], list[int]], held_out: int = 4
) -> tuple[Tensor, Tensor]:
    """The site's passages to train on, and those that it holds out. Every process deals alike."""
    text = " ".join(" ".join(topics.values()).split())
    rows = torch.tensor(tokenize(text)).unfold(0, LENGTH, LENGTH)
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    passages = rows[order][site::sites]
    return passages[held_out:], passages[:held_out]

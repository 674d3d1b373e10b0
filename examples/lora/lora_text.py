"""The text to learn: Python's language reference, which comes with the interpreter."""

from pydoc_data.topics import topics

import torch
from torch import Tensor
from transformers import AutoTokenizer

from lora_model import NAME

LENGTH = 64
HELD_OUT = 4


def _passages() -> Tensor:
    """Rows of tokens, shuffled alike in every process."""
    text = " ".join(" ".join(topics.values()).split())
    tokens = torch.tensor(AutoTokenizer.from_pretrained(NAME)(text, verbose=False)["input_ids"])
    rows = tokens.unfold(0, LENGTH, LENGTH)
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]


def share_of(site: int, sites: int) -> tuple[Tensor, Tensor]:
    """The site's passages to train on, and those that it holds out."""
    passages = _passages()[site::sites]
    return passages[HELD_OUT:], passages[:HELD_OUT]

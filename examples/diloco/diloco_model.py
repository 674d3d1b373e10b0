"""A tiny GPT-2 that reads bytes, and the text and training loop of the LoRA example."""

import sys
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

sys.path.append(str(Path(__file__).resolve().parents[1] / "lora"))

import lora_commands as commands
import lora_text as text
import lora_training as training

__all__ = ["commands", "new_model", "text", "tokenize", "training"]


def new_model() -> GPT2LMHeadModel:
    config = GPT2Config.from_dict(
        {"vocab_size": 256, "n_positions": text.LENGTH, "n_embd": 64, "n_layer": 2, "n_head": 4}
        | {"bos_token_id": None, "eos_token_id": None}
        | {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
    )
    torch.manual_seed(0)
    return GPT2LMHeadModel(config)


def tokenize(passage: str) -> list[int]:
    return list(passage.encode())

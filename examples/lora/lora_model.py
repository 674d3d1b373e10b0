"""distilgpt2 with peft's LoRA adapters on its attention, of which only the B matrices train."""

import torch
from peft import LoraConfig, PeftModel, get_peft_model_state_dict
from torch import Tensor
from transformers import AutoTokenizer, GPT2LMHeadModel

NAME = "distilbert/distilgpt2"


def load_model() -> PeftModel:
    """A mean of products is not the product of means. With one frozen A on every site, it is."""
    config = LoraConfig(r=8, lora_alpha=16, target_modules=["c_attn"], fan_in_fan_out=True)
    config.base_model_name_or_path = NAME
    torch.manual_seed(0)
    model = PeftModel(GPT2LMHeadModel.from_pretrained(NAME), config)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(".lora_B." in name)
    return model.eval()  # No dropout.


def adapter(model: PeftModel) -> dict[str, Tensor]:
    """All that travels, under the names that it has in peft's files."""
    tensors: dict[str, Tensor] = get_peft_model_state_dict(model, save_embedding_layers=False)
    return tensors


def tokenize(text: str) -> list[int]:
    tokens: list[int] = AutoTokenizer.from_pretrained(NAME)(text, verbose=False)["input_ids"]
    return tokens

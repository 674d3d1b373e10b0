"""`fedstream aggregate` on what PyTorch, transformers and PEFT save, with them as the judges."""

import os
import subprocess

import peft
import pytest
import torch
import transformers
from torch.testing import assert_close


@pytest.fixture
def aggregate(launcher, connection, cluster, tmp_path):
    def run(*arguments):
        options = {"JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Xmx512m"}
        return subprocess.run(
            [launcher, "aggregate", "--bootstrap", cluster.bootstrap, *arguments],
            cwd=tmp_path,
            env=os.environ | options,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def assert_all_counted(run):
    assert run.returncode == 0, run.stderr
    assert "from 2 of 2" in run.stdout, run.stderr


def mean(first, second):
    return {k: ((v.double() + second[k].double()) / 2).to(v.dtype) for k, v in first.items()}


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.emb = torch.nn.Embedding(7, 4)
        self.head = torch.nn.Linear(4, 7)
        self.head.weight = self.emb.weight
        # Large enough to be reordered in several pages, through a temporary file.
        self.conv = torch.nn.Conv2d(400, 400, 3).to(memory_format=torch.channels_last)
        self.norm = torch.nn.BatchNorm2d(3)
        self.narrow = torch.nn.Linear(2, 2, dtype=torch.bfloat16)
        self.register_buffer("mask", torch.full((3, 3), -torch.inf).triu(1))
        self.register_buffer("scales", torch.tensor([1.0, 2.0]).to(torch.float8_e4m3fn))


def llama(seed):
    torch.manual_seed(seed)
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        tie_word_embeddings=True,
    )
    return transformers.LlamaForCausalLM(config)


def test_torch_files_give_a_torch_file_with_its_ties(aggregate, tmp_path):
    torch.manual_seed(0)
    a, b = Network(), Network()
    optimiser = torch.optim.Adam(b.parameters())
    b.head(b.emb(torch.tensor([1]))).sum().backward()
    optimiser.step()
    torch.save(a.state_dict(), tmp_path / "a.pt")
    training = {"epoch": 3, "state_dict": b.state_dict(), "optimizer": optimiser.state_dict()}
    torch.save(training, tmp_path / "b.pth")

    assert_all_counted(aggregate("-o", "mean.pt", "a.pt", "b.pth"))

    for mmap in (False, True):
        loaded = torch.load(tmp_path / "mean.pt", weights_only=True, mmap=mmap)
        assert list(loaded) == list(a.state_dict())
        assert_close(dict(loaded), mean(a.state_dict(), b.state_dict()), rtol=0, atol=0)
        assert loaded["head.weight"].data_ptr() == loaded["emb.weight"].data_ptr()
        Network().load_state_dict(loaded)


def test_differently_sharded_models_give_a_folder_that_loads(aggregate, tmp_path):
    a, b = llama(1), llama(2)
    a.save_pretrained(tmp_path / "s1", max_shard_size="6KB")
    b.save_pretrained(tmp_path / "s2", max_shard_size="15KB")
    (tmp_path / "s1/tokenizer_config.json").write_text("{}")
    torch.save({"state": {}}, tmp_path / "s1/optimizer.pt")
    shards = [sorted((tmp_path / site).glob("*.safetensors")) for site in ("s1", "s2")]
    assert len(shards[0]) > len(shards[1]) > 1

    loose = aggregate("-o", "half.safetensors", *shards[0], *shards[1])
    assert_all_counted(aggregate("-o", "mean", "s1", "s2/model.safetensors.index.json"))

    assert loose.returncode == 1
    assert "one shard of a model" in loose.stderr
    assert sorted(file.name for file in (tmp_path / "mean").iterdir()) == [
        "config.json",
        "generation_config.json",
        "model.safetensors",
        "tokenizer_config.json",
    ]
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "mean")
    assert_close(dict(loaded.state_dict()), mean(a.state_dict(), b.state_dict()), rtol=0, atol=0)
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight


def test_a_bin_folder_that_holds_the_tied_copy_agrees_with_one_that_omits_it(aggregate, tmp_path):
    a, b = llama(1), llama(2)
    a.config.save_pretrained(tmp_path / "s1")
    torch.save(a.state_dict(), tmp_path / "s1/pytorch_model.bin")
    b.save_pretrained(tmp_path / "s2")

    assert_all_counted(aggregate("-o", "mean", "s1", "s2"))

    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "mean")
    assert_close(dict(loaded.state_dict()), mean(a.state_dict(), b.state_dict()), rtol=0, atol=0)
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight


def test_peft_adapters_give_an_adapter_that_loads(aggregate, tmp_path):
    states = []
    for seed, safe in ((1, False), (2, True)):
        config = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
        adapted = peft.get_peft_model(llama(seed), config)
        adapted.save_pretrained(tmp_path / f"s{seed}", safe_serialization=safe)
        states.append(peft.get_peft_model_state_dict(adapted))

    assert_all_counted(aggregate("-o", "mean", "s1", "s2"))

    loaded = peft.PeftModel.from_pretrained(llama(0), tmp_path / "mean")
    assert_close(peft.get_peft_model_state_dict(loaded), mean(*states), rtol=0, atol=0)


def test_a_part_whose_name_sounds_like_training_is_not_dropped(aggregate, tmp_path):
    part = torch.nn.Linear(1, 1).state_dict()
    torch.save({"encoder": part, "hyper_net": part}, tmp_path / "a.pt")

    run = aggregate("-o", "out.pt", "a.pt")
    assert run.returncode == 1
    assert "'encoder' and 'hyper_net'" in run.stderr

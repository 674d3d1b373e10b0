import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/lora"
PATIENCE_SECONDS = 600  # The model may have to be downloaded.


def test_peft_loads_the_best_adapter_and_finds_the_loss_that_the_sites_scored(
    connection, coordinator, task, tmp_path, monkeypatch
):
    commands = [["lora_site.py", "0"], ["lora_site.py", "1"]]
    commands.append(["lora_coordinator.py", tmp_path, "--steps", "3", "--rounds", "2"])
    where = ["--bootstrap", connection.bootstrap, "--task", task]
    with ExitStack() as stack:
        processes = []
        for command in commands:
            processes.append(subprocess.Popen([sys.executable, *command, *where], cwd=EXAMPLE))
            stack.callback(stack.enter_context(processes[-1]).kill)
        assert [process.wait(PATIENCE_SECONDS) for process in processes] == [0, 0, 0]

    history = coordinator.history(task)
    assert [(e.members, e.scorers) for e in history] == [(2, 2), (2, 2), (0, 0)]
    first = coordinator.round(task, 1).manifest()
    [best] = [entry.scores["held_out_loss"] for entry in history if entry.best]
    assert best < first.scores.means["held_out_loss"] - 0.05

    monkeypatch.syspath_prepend(EXAMPLE)
    from lora_model import tokenize
    from lora_text import share_of

    held_out = torch.cat([share_of(site, 2, tokenize)[1] for site in range(2)])
    with torch.no_grad():
        loss = AutoPeftModelForCausalLM.from_pretrained(tmp_path)(held_out, labels=held_out).loss
    assert float(loss) == pytest.approx(best, abs=1e-4)
    base = coordinator.model(first.start["base"]).state_dict()
    saved = load_file(tmp_path / "adapter_model.safetensors")
    unchanged = {name for name in saved if torch.equal(saved[name], base[name])}
    assert unchanged == {name for name in base if ".lora_A." in name} != set()

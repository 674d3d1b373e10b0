"""The sites are threads, since each process would spend longer on importing transformers."""

import sys
import threading
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/diloco"


def test_transformers_loads_the_best_model_and_finds_the_loss_that_the_sites_scored(
    connection, coordinator, site, task, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(EXAMPLE)
    import diloco_coordinator
    from diloco_site import HELD_OUT, take_part, text, tokenize

    def run_site(index):
        try:
            take_part(site(f"site-{index}"), task, index)
        except Exception:
            site("watcher").next_round(task)
            coordinator.stop_study(task)  # Or it would wait for this site for good.
            raise

    sites = [threading.Thread(target=run_site, args=[index], daemon=True) for index in range(2)]
    for thread in sites:
        thread.start()
    where = ["--bootstrap", connection.bootstrap, "--task", task]
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "--steps", "10", "--rounds", "2", *where])
    diloco_coordinator.main()
    for thread in sites:
        thread.join()

    first = coordinator.round(task, 1).manifest()
    assert [member.compressed for member in first.members] == [True, True]
    [best] = [entry.scores["held_out_loss"] for entry in coordinator.history(task) if entry.best]
    assert best < first.scores.means["held_out_loss"] - 1

    held_out = torch.cat([text.share_of(site, 2, tokenize, HELD_OUT)[1] for site in range(2)])
    with torch.no_grad():
        loss = AutoModelForCausalLM.from_pretrained(tmp_path)(held_out, labels=held_out).loss
    assert float(loss) == pytest.approx(best, abs=1e-4)

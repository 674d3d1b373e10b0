"""Runs each code block of the site's guide as it is written."""

import os
import re
import shutil
import sys
import threading

import pytest
from models import assert_mean, model
from safetensors.numpy import load_file, save_file
from served import LAUNCHER, REPOSITORY, TASK, run

GUIDE = (REPOSITORY / "docs/site-guide.md").read_text()
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)
RUNNERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euo", "pipefail", "-c"]}


@pytest.mark.parametrize("index", range(3), ids=["python", "command line", "curl"])
def test_a_site_joins(index, start, remote, invited, served, tmp_path):
    assert len(BLOCKS) == 3
    language, code = BLOCKS[index]
    ended = remote.state(TASK).last_ended
    study = {"last_round": 1 if ended is None else ended.number + 1, "metric": "accuracy"}
    round = start(base=model(0), goal=2, repeat=study if language == "python" else None)
    turns = invited("b").rounds(TASK)
    next(turns).send(model(2), weight=400)
    if language == "python":
        threading.Thread(target=list, args=[turns], daemon=True).start()
    shutil.copy(served.ca, tmp_path / "ca.pem")
    (tmp_path / "token.txt").write_text(served.token("a") + "\r\n")
    save_file(model(1), tmp_path / "update.safetensors")
    (tmp_path / "fedstream").symlink_to(LAUNCHER)

    run(
        *RUNNERS[language],
        code,
        cwd=tmp_path,
        PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        URL=served.url,
        TASK=TASK,
        ROUND=str(round.number),
    )

    mean = [(600, model(1)), (400, model(2))]
    received_last = mean if language == "python" else [(1, model(0))]
    assert_mean(load_file(tmp_path / "model.safetensors"), *received_last)
    assert_mean(load_file(tmp_path / "result.safetensors"), *mean)
    assert {member.client for member in round.manifest().members} == {"a", "b"}

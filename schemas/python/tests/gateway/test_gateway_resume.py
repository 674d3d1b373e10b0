"""Transfers over a link that breaks. Without resuming, none of them could end."""

import os
import pickle
import pty
import re
import subprocess
import sys
import termios
import tracemalloc
from contextlib import suppress

import pytest
from models import assert_mean, model
from served import TASK
from servers import Link

from fedstream import Timeout

MODEL = model(1, chunks=8)
SIZE = 8 * 900_000

SEND = """
import pickle, sys, fedstream
connection, task, round, model = pickle.load(sys.stdin.buffer)
sent = fedstream.Client(connection).send(task, round, model)
print(sent.skipped_chunks, sent.receipt().accepted)
"""


def send_in_new_process(connection, round, stderr):
    given = pickle.dumps((connection, TASK, round.number, MODEL))
    command = [sys.executable, "-c", SEND]
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, stderr=stderr, timeout=120)
    skipped, accepted = done.stdout.split()
    assert accepted == b"True"
    assert_mean(round.complete().arrays, (1, MODEL))
    return int(skipped)


def test_an_upload_and_a_download_go_on_and_print_nothing(start, invited, served, capfd):
    round = start(MODEL, goal=1)
    with Link(served.port, budget=2_200_000) as link:
        client = invited("a", url=link.url)
        assert client.send(TASK, round.number, MODEL).receipt().accepted
        while_sending = link.breaks
        assert_mean(client.wait_for_model(TASK, round.number).arrays, (1, MODEL))
    assert 3 <= while_sending <= link.breaks - 3
    assert link.carried < 3 * SIZE
    assert round.manifest().rejections == ()
    assert capfd.readouterr().err == ""


def test_a_terminal_shows_progress(start, served):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with Link(served.port, budget=2_200_000) as link:  # The pauses after its breaks take a while.
        send_in_new_process(served.connection("a", url=link.url), start(MODEL), terminal)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):
        while piece := reader.read(4096):
            shown += piece
    assert re.search(r"sending: +\d+%.*/7\.20M", shown.decode())


def test_a_new_process_goes_on(start, invited, served):
    round = start(MODEL)
    with (
        Link(served.port, 5_000_000, lambda: setattr(link, "is_down", True)) as link,
        pytest.raises(Timeout, match="no gateway answers"),
    ):
        invited("a", url=link.url, timeout=3).send(TASK, round.number, MODEL)
    assert 1 <= send_in_new_process(served.connection("a"), round, None) <= 5


def test_an_upload_outlives_a_killed_gateway(start, invited, plain_gateways):
    gateway, large = plain_gateways[0], model(2, chunks=70)  # More than one request holds.

    def restart():
        gateway.kill()
        gateway.start()

    round = start(large)
    with Link(gateway.port, 60_000_000, restart) as link:
        client = invited("a", url=f"http://127.0.0.1:{link.port}")
        tracemalloc.start()
        sent = client.send(TASK, round.number, large)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert sent.receipt().accepted
    assert link.breaks == 1
    assert link.carried < 67_000_000
    assert peak < 8_000_000
    result = round.complete()
    assert_mean(result.arrays, (1, large))
    assert result.manifest.rejections == ()

"""Runs fedstream's command line."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
LAUNCHER = os.environ.get("FEDSTREAM_LAUNCHER", str(CHECKOUT / "local-cluster/fedstream"))


def trace(corpus: Path, output: Path, clang: str) -> None:
    options = ["--data_path", str(corpus), "--output_path", str(output), "--clang_path", clang]
    subprocess.run([LAUNCHER, "trace", *options], check=True)


@contextmanager
def cluster(export_root: Path) -> Iterator[str]:
    """Runs Kafka and the job on free ports, and gives the bootstrap address."""
    command = [LAUNCHER, "up", "--kafka-port", "0", "--web-port", "0", "--gateway-port", "0"]
    command += ["--export-root", str(export_root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            match process.stdout.readline().split():
                case ["ready:", "bootstrap", address, *_]:
                    yield address
                case _:
                    raise ChildProcessError("fedstream up did not start")
        finally:
            process.terminate()

"""Times the page on the long study that `fedstream bench history --data-dir DIR` leaves in DIR.

Needs Playwright, and chromium on the PATH.
"""

import argparse
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import which
from typing import NamedTuple

from playwright.sync_api import Browser, sync_playwright

LAUNCHER = Path(__file__).resolve().parents[1] / "local-cluster/fedstream"
TASK = "long-study"
RUNS = 5
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


@contextmanager
def operator_link(folder: Path) -> Iterator[str]:
    ports = ["--kafka-port=0", "--web-port=0", "--gateway-port=0"]
    command = [str(LAUNCHER), "up", f"--data-dir={folder}", *ports]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as up:
        try:
            assert up.stdout is not None
            output = ""
            while not (line := up.stdout.readline()).startswith("ready"):
                if not line:
                    raise SystemExit(output)
                output += line
            yield re.findall(r"http\S+#token=\S+", output)[0]
        finally:
            up.terminate()


class Load(NamedTuple):
    curves: float
    whole: float
    shown: str


def load(browser: Browser, link: str) -> Load:
    """Seconds from the navigation until each part is painted, with an empty cache."""
    with browser.new_context() as context:
        page = context.new_page()
        began = time.perf_counter()

        def painted(condition: str) -> float:
            page.wait_for_function(f"() => {condition}")
            page.evaluate(NEXT_FRAME)
            return time.perf_counter() - began

        page.goto(f"{link}&task={TASK}", wait_until="commit")
        curves = painted("document.querySelector('canvas')")
        # The count of invitations comes with the sites' states, which come last.
        whole = painted("document.querySelector('summary').textContent.includes('valid')")
        curve = page.get_by_role("img", name="accuracy").get_attribute("aria-label")
        return Load(curves, whole, f"{curve}\n{page.locator('.footnote').text_content()}")


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    chromium = which("chromium")
    if not folder.is_dir() or not chromium:
        parser.error("it needs a data folder, and chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        with operator_link(folder) as link:
            first = load(browser, link)
            later = [load(browser, link) for _ in range(RUNS)]
    print(first.shown)
    print(f"the moment that up is ready: curves {first.curves:.2f} s, all {first.whole:.2f} s")
    curves, whole = spread([one.curves for one in later]), spread([one.whole for one in later])
    print(f"later: curves {curves}, all {whole}")


if __name__ == "__main__":
    main()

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

from playwright.sync_api import Browser, sync_playwright

LAUNCHER = Path(__file__).resolve().parents[1] / "local-cluster/fedstream"
TASK = "long-study"
RUNS = 5
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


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


def load(browser: Browser, link: str) -> tuple[float, str]:
    """From the navigation until all is painted, with an empty cache. Says what it showed, too."""
    with browser.new_context() as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(f"{link}&task={TASK}", wait_until="commit")
        page.wait_for_function("() => document.querySelector('canvas')")
        page.evaluate(PAINTED)
        seconds = time.perf_counter() - began
        curve = page.get_by_role("img", name="accuracy").get_attribute("aria-label")
        return seconds, f"{curve}\n{page.locator('.footnote').text_content()}"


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
            first, shown = load(browser, link)
            later = [load(browser, link)[0] for _ in range(RUNS)]
    print(shown)
    print(f"the moment that up is ready: {first:.2f} s")
    print(f"later: {statistics.median(later):.2f} s ({min(later):.2f} to {max(later):.2f})")


if __name__ == "__main__":
    main()

"""Prints the curves that TensorBoard finds in a folder: read_events.py EARLIER LATER.

"new" is from a reader of LATER. "running" is from one that has read EARLIER, when LATER's files
take the place of those.
"""

import json
import shutil
import sys
from pathlib import Path

from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer


def curves(reader: EventMultiplexer) -> dict[str, dict[str, list[tuple[int, float, float]]]]:
    return {
        run: {
            tag: [(point.step, point.wall_time, point.value) for point in reader.Scalars(run, tag)]
            for tag in tags["scalars"]
        }
        for run, tags in reader.Runs().items()
    }


def main(earlier: str, later: str) -> None:
    new = EventMultiplexer().AddRunsFromDirectory(later).Reload()
    running = EventMultiplexer().AddRunsFromDirectory(earlier).Reload()
    for file in list(Path(earlier).rglob("*tfevents*")):
        file.unlink()
    shutil.copytree(later, earlier, dirs_exist_ok=True)
    print(json.dumps({"new": curves(new), "running": curves(running.Reload())}))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The `ServerApp` that a SuperLink starts. It plays all of a trial's SecAgg+ rounds."""

import time

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from peers_harness.flower_secure import play_rounds
from peers_harness.trial import Trial

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    trial = Trial.current()
    while len(nodes := list(grid.get_node_ids())) < trial.clients:
        time.sleep(0.2)
    play_rounds(trial, grid, nodes)

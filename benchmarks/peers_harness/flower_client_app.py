"""The `ClientApp` that a SuperNode starts afresh for every message, so it imports little."""

from pathlib import Path

from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import NDArrays, Scalar

from peers_harness import secagg, updates
from peers_harness.trial import Trial


class Reader(NumPyClient):
    """Reads only its own update, and only in the stage that masks it."""

    def fit(
        self, parameters: NDArrays, config: dict[str, Scalar]
    ) -> tuple[NDArrays, int, dict[str, Scalar]]:
        trial, client = Trial.current(), int(config["client"])
        file = updates.load_one(Path(trial.updates_folder), trial.workload, updates.file_of(client))
        return list(secagg.without_scalars(file).values()), updates.weight_of(client), {}


app = ClientApp(lambda context: Reader().to_client(), mods=[secaggplus_mod])

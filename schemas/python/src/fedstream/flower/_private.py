"""Flower's wrapper for central differential privacy, with clipping and noise done in fedstream."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp import strategy as flower

from fedstream._errors import invalid
from fedstream._reports import PrivacySpent
from fedstream.flower._rounds import is_overridden
from fedstream.flower._strategy import Evaluate, FedAvg


class DifferentialPrivacyServerSideFixedClipping(flower.DifferentialPrivacyServerSideFixedClipping):
    """Wraps a strategy of `fedstream.flower`.

    The job keeps the task's account, so `delta` and `max_epsilon` take the place of `accountant`.
    """

    strategy: FedAvg

    def __init__(
        self,
        strategy: FedAvg,
        noise_multiplier: float,
        clipping_norm: float,
        num_sampled_clients: int,
        *,
        accountant: None = None,
        delta: float | None = None,
        max_epsilon: float | None = None,
    ) -> None:
        if not isinstance(strategy, FedAvg):
            raise invalid("the strategy to wrap must be imported from fedstream.flower as well")
        if accountant is not None:
            raise invalid("fedstream keeps the account: give delta and max_epsilon, no accountant")
        super().__init__(strategy, noise_multiplier, clipping_norm, num_sampled_clients)
        budget = {"delta": delta, "max_epsilon": max_epsilon}
        self._budget = {name: value for name, value in budget.items() if value is not None}

    def privacy_spent(self) -> PrivacySpent | None:  # type: ignore[override]
        """By the whole task, earlier runs too. None until it has had a round with noise."""
        return self.strategy._rounds.privacy

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord,
        num_rounds: int = 3,
        timeout: float = 3600,
        train_config: ConfigRecord | None = None,
        evaluate_config: ConfigRecord | None = None,
        evaluate_fn: Evaluate | None = None,
    ) -> flower.Result:
        """Flower's own loop, which resumes as the wrapped strategy would."""
        configs = train_config, evaluate_config
        loop = partial(super().start, grid, initial_arrays, num_rounds, timeout, *configs)
        own = DifferentialPrivacyServerSideFixedClipping.aggregate_train
        screened = is_overridden(self.aggregate_train, own)
        return self.strategy._run(loop, grid, num_rounds, evaluate_fn, screened)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Has the wrapped strategy open a private round."""
        with self._private():
            return list(self.strategy.configure_train(server_round, arrays, config, grid))

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """As in Flower, any error reply cancels the round."""
        replies = list(replies)
        if errors := [reply.error.reason for reply in replies if reply.has_error()]:
            self.strategy._rounds.cancel(
                f"{len(errors)} node(s) failed, as with: {errors[0]!s:.500}"
            )
            return None, None
        with self._private():
            return self.strategy.aggregate_train(server_round, replies)

    @contextmanager
    def _private(self) -> Iterator[None]:
        noise = {"clip_norm": self.clipping_norm, "noise_multiplier": self.noise_multiplier}
        self.strategy._privacy = noise | self._budget
        try:
            yield
        finally:
            self.strategy._privacy = None

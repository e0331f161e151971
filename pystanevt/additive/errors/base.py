"""What an error process must provide for forecasts, simulation, scores and residual checks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np


@dataclass(frozen=True)
class ErrorProcess(ABC):
    """A stationary normal process for each draw. Every field is an array over the draws.

    Rows come in order of series and time. ``steps`` are each row's steps since the one before,
    and are infinite where a series starts. Results are ``(row, sample)``.
    """

    sd: np.ndarray  # of one error

    memory: ClassVar[int] = 1  # how many observations on each side a prediction needs

    @abstractmethod
    def paths(self, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return simulated errors."""

    @abstractmethod
    def conditional(self, offsets: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the weight of each known error in the mean of a new one, and the variance left.

        ``offsets`` are the steps from each new row to its known neighbours: first `memory`
        earlier ones, nearest first, and then any later ones. They are infinite where there is none.
        """

    @abstractmethod
    def correlation_time(self) -> np.ndarray:
        """Return the steps over which the correlation falls to 1/e; 0 for independent errors."""

    def take(self, samples: Any) -> Self:
        """Return the process for some draws only."""
        return replace(self, **{f.name: getattr(self, f.name)[samples] for f in fields(self)})

    def at_medians(self) -> Self:
        """Return the process with every draw at the posterior medians."""
        draws = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: np.full_like(v, np.median(v)) for name, v in draws.items()})

    def one_step(self, errors: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the sd of each error, given those before it in these rows."""
        offsets, total = [], np.zeros(len(steps))
        for lag in range(self.memory):
            total = total + np.roll(steps, lag)
            total[lag : lag + 1] = np.inf
            offsets.append(-total)
        weights, variance = self.conditional(offsets)
        means = (w * np.roll(errors, lag, axis=0) for lag, w in enumerate(weights, 1))
        return sum(means, np.zeros(1)), np.sqrt(variance)

    def given_the_rest(
        self, errors: np.ndarray, steps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the sd of each error, given those on both sides in these rows."""
        lags = [*range(1, self.memory + 1), *range(-1, -self.memory - 1, -1)]
        # The first row has nothing before it, and so, rolled round, the last has nothing after.
        back = np.append(np.inf, steps[1:])
        earlier = np.cumsum([np.roll(back, lag) for lag in range(self.memory)], axis=0)
        later = np.cumsum([np.roll(back, -1 - lag) for lag in range(self.memory)], axis=0)
        weights, variance = self.conditional([*-earlier, *later])
        means = (w * np.roll(errors, lag, axis=0) for lag, w in zip(lags, weights, strict=True))
        return sum(means, np.zeros(1)), np.sqrt(variance)

    def whiten(self, errors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return errors as independent, standard normal values."""
        mean, sd = self.one_step(errors, steps)
        return (errors - mean) / sd

"""A Markov chain joined to its data: exact draws where there are no gaps, NUTS where there are."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from pystanevt.backend.nuts import Target, Tuning
from pystanevt.backend.programs import program
from pystanevt.core.posterior import Draws, Posterior
from pystanevt.errors import InputError
from pystanevt.inputs.options import listing
from pystanevt.markov.imputation import imputed_counts
from pystanevt.markov.observations import Moves, holds_pairs, read_fitted, refuse_impossible
from pystanevt.markov.pilot import Pilot
from pystanevt.markov.powers import plan, possible
from pystanevt.markov.prior import log_gamma_draws, log_rows, probabilities

if TYPE_CHECKING:
    from pystanevt.markov.model import MarkovChain

# A gradient costs one K x K product for each power that the gaps need.
MAX_WORK = 20_000_000
_MAX_DENSE = 250
_ALL_BUT_FORBIDDEN = 1e-3
_FLOOR_ADVICE = "Keep every concentration at 0.05 or more, as rbf_prior(K, floor=0.05) does."


def split_moves(prior: np.ndarray, tallied: Moves) -> tuple[np.ndarray, Moves]:
    """Return the prior plus the single steps, which is conjugate, and the moves across gaps."""
    single, concentration = tallied[tallied.gap == 1], prior.copy()
    concentration[single.origin, single.destination] += single.count
    return concentration, tallied[tallied.gap > 1]


class MarkovPosterior(Posterior):
    """The posterior of a transition matrix."""

    program_name = "markov"

    def __init__(
        self, model: "MarkovChain", data: pd.DataFrame, *, prior_only: bool, omit: int | None = None
    ) -> None:
        self.model, self.prior_only = model, prior_only
        calendar, self.data, moves = read_fitted(model, data)
        self.state = {"clock": vars(calendar.clock)}
        size = len(model.states)
        if omit is not None:
            left = moves.count - (
                np.arange(len(moves.count)) == np.searchsorted(moves.count.cumsum(), omit, "right")
            )
            moves = replace(moves, count=left)[left > 0]
        self.tallied = moves.tally(size)[: 0 if prior_only else None]
        if not len(self.tallied.gap) and not prior_only:
            raise InputError("There are no transitions: no series has two observed states.")
        refuse_impossible(model, self.tallied, lambda row: calendar.place(self.data, row))
        self.concentration, self.gapped = split_moves(model._concentration, self.tallied)
        if (needed := len(plan(self.gapped.gap))) * (size**3 + 1000) > MAX_WORK:
            raise InputError(
                f"These gaps need {needed:,} powers of a {size} x {size} matrix, which is past the "
                "limit. Use a longer step with round_times=True, or fewer states."
            )
        allowed = self.concentration > 0
        self.free = allowed & (allowed.sum(axis=1, keepdims=True) > 1)
        self.small = self.concentration[self.free] < 1
        plausible = (self.concentration >= _ALL_BUT_FORBIDDEN) | (allowed & ~self.free)
        moves = self.gapped
        self.leaps = ~possible(plausible, moves.origin, moves.destination, moves.gap)
        self.trapped = bool(self.leaps.any())
        self.notes = [] if prior_only else self._notes()

    @property
    def width(self) -> int:
        return 3 * self.concentration.size

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if len(self.gapped.gap):
            return None
        repeated = np.broadcast_to(self.concentration, (*shape, *self.concentration.shape))
        return self._named(probabilities(log_gamma_draws(repeated, rng)))

    def stan_data(self) -> dict[str, Any]:
        """Return the data of the Stan program."""
        parts, moves = plan(self.gapped.gap), self.gapped
        number = {power: place for place, power in enumerate([1, *parts], 1)}
        return {
            "K": len(self.free),
            "C": self.free.sum(),
            "row_start": np.append(0, self.free.sum(axis=1).cumsum()),
            "cell_column": np.nonzero(self.free)[1] + 1,
            "concentration": self.concentration[self.free],
            "certain": 1.0 * ((self.concentration > 0) & ~self.free),
            "S": self.small.sum(),
            "small": np.flatnonzero(self.small) + 1,
            "M": len(parts),
            "left": [number[left] for left, _ in parts.values()],
            "right": [number[right] for _, right in parts.values()],
            "N": len(moves.gap),
            "move_power": [number[gap] for gap in moves.gap],
            "move_from": moves.origin + 1,
            "move_to": moves.destination + 1,
            "move_count": moves.count,
        }

    def nuts_target(self, chains: int, rng: np.random.Generator) -> tuple[Target, Tuning]:
        weights, information = Pilot(self.concentration, self.free, self.gapped).peak()
        # The variances of the logs of gamma and of exponential variables.
        shapes = np.maximum(np.exp(weights[self.free]), self.concentration[self.free] + self.small)
        variances = scipy.special.polygamma(1, np.append(shapes, np.ones(self.small.sum())))
        tuning = Tuning(150, 0.9 if self.small.any() else 0.8, learn_metric=False)
        covariance = variances
        if information is not None and len(variances) <= _MAX_DENSE:
            to_weights = np.eye(len(shapes))
            to_weights = np.hstack([to_weights, -to_weights[:, self.small]])
            covariance = np.linalg.inv(
                to_weights.T @ information @ to_weights + np.diag(1 / variances)
            )
            covariance = (covariance + covariance.T) / 2
        elif len(self.gapped.gap):
            tuning = Tuning(400, tuning.adapt_delta)
        if self.trapped:  # long trajectories would only make the user wait for the same verdict
            tuning = replace(tuning, max_treedepth=7)
        starts = self._starts(weights, chains, rng)
        return Target(program("markov"), self.stan_data(), starts, covariance), tuning

    def _starts(self, weights: np.ndarray, chains: int, rng: np.random.Generator) -> list[Any]:
        """Give each chain its own paths through the gaps, so that rival paths show in R-hat."""
        weights = np.tile(weights, (chains, 1, 1))
        for _ in range(4):
            counts = imputed_counts(probabilities(weights), self.gapped, rng) * (
                self.concentration > 0
            )
            weights = log_gamma_draws(self.concentration + counts, rng)
        totals = np.log(self.concentration.sum(axis=1, keepdims=True))
        starts = []
        for cells in (log_rows(weights) + totals)[:, self.free]:
            # Given a weight, its boosted gamma variable is larger by an exponential one.
            boosted = cells.copy()
            boosted[self.small] = np.log(
                np.exp(cells[self.small]) + rng.standard_exponential(self.small.sum())
            )
            rise = np.maximum(boosted[self.small] - cells[self.small], 1e-6)
            exponential = rise * self.concentration[self.free][self.small]
            starts.append({"log_gamma": boosted, "log_exponential": np.log(exponential)})
        return starts

    def from_stan(self, output: np.ndarray, rng: np.random.Generator) -> Draws:
        return self._named(probabilities(self._weights(output)))

    def monitored(self, output: np.ndarray, draws: Draws) -> Draws:
        # In logs, because a tiny probability underflows and would seem never to move.
        logs = log_rows(self._weights(output))[..., self.free]
        names = np.array(self.model._names)[self.free.ravel()].tolist()
        return Draws({name: logs[..., place] for place, name in enumerate(names)})

    def problems(self, draws: Draws) -> list[str]:
        found, moves = [], self.gapped
        if (common := np.gcd.reduce(self.tallied.gap)) > 1:
            found.append(
                f"Every gap is a multiple of {common} steps, so the one-step matrix is not "
                f"identified: several give the same {common}-step matrix. Make "
                f"step {common} times as long."
            )
        if self.trapped:
            first = int(np.argmax(self.leaps))
            origin, destination = (
                self.model.states[end[first]] for end in (moves.origin, moves.destination)
            )
            found.append(
                f"The move from {origin!r} to {destination!r} in "
                f"{moves.gap[first]} steps needs a jump "
                "that the prior all but forbids, and the chains cannot pass between the paths that "
                f"would explain it. {_FLOOR_ADVICE}"
            )
        return found

    def advice(self) -> list[str]:
        tiny = (self.concentration[self.free] < 0.05).any() and len(self.gapped.gap)
        return (
            [f"Tiny concentrations can trap the chains. {_FLOOR_ADVICE}"]
            if tiny and not self.trapped
            else []
        )

    def _weights(self, output: np.ndarray) -> np.ndarray:
        cells, log_exponential = np.split(output.copy(), [len(self.small)], axis=-1)
        cells[..., self.small] -= (
            np.exp(log_exponential) / self.concentration[self.free][self.small]
        )
        weights = np.tile(np.where(self.concentration > 0, 0, -np.inf), (*output.shape[:2], 1, 1))
        weights[..., self.free] = cells
        return weights

    def _named(self, matrices: np.ndarray) -> Draws:
        cells = np.moveaxis(matrices.reshape(*matrices.shape[:2], -1), -1, 0).copy()
        return Draws(dict(zip(self.model._names, cells, strict=True)))

    def _notes(self) -> list[str]:
        model, notes = self.model, []
        ends = ["from", "to"] if holds_pairs(model, self.data) else [model.state]
        if missing := int(self.data[ends].isna().any(axis=1).sum()):
            notes.append(f"Left out {missing} row(s) where the state is missing.")
        for place in np.setdiff1d(np.flatnonzero(self.free.any(axis=1)), self.tallied.origin):
            seen = "is never left" if place in self.tallied.destination else "is never seen"
            hidden = ", but for what the gaps may hide" if len(self.gapped.gap) else ""
            notes.append(
                f"State {model.states[place]!r} {seen}, so its row stays at the prior{hidden}."
            )
        moving = self.tallied[self.tallied.origin != self.tallied.destination]
        stuck = np.setdiff1d(self.tallied.origin, moving.origin)
        if len(stuck := stuck[self.free.any(axis=1)[stuck]]):
            names = listing(model.states[place] for place in stuck)
            notes.append(f"No series ever leaves {names}. If none can, list it in absorbing=.")
        return notes

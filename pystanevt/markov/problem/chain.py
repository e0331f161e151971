"""The problem of stan/markov.stan: exact draws where there are no gaps, NUTS where there are."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from pystanevt.backend.nuts import Start, Tuning, Variables
from pystanevt.backend.programs import program
from pystanevt.errors import InputError
from pystanevt.inference.draws import QUANTILES, Draws
from pystanevt.inference.problem import Problem
from pystanevt.inputs.options import listing
from pystanevt.markov.data.moves import Moves, refuse_impossible
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.kernels.imputation import imputed_counts
from pystanevt.markov.kernels.powers import plan, possible
from pystanevt.markov.prior import log_gamma_draws, log_rows, marginal_shapes, probabilities
from pystanevt.markov.problem.pilot import Pilot

# A gradient costs one K x K product for each power that the gaps need.
MAX_WORK = 20_000_000
_MAX_DENSE = 250
_ALL_BUT_FORBIDDEN = 1e-3
# Variances of a log probability: as from ten moves, and as from a move that may have been made.
_WELL_KNOWN, _HINTED = 0.1, 3
_FLOOR_ADVICE = "Keep every concentration at 0.05 or more, as rbf_prior(K, floor=0.05) does."


class ChainProblem(Problem):
    """The posterior of a transition matrix. The move ``omit`` is left out of its likelihood."""

    program = program("markov")

    def __init__(
        self, prepared: ChainData, *, prior_only: bool = False, omit: int | None = None
    ) -> None:
        self.settings, self.prior_only = prepared.settings, prior_only
        moves, size = prepared.moves, len(self.settings.states)
        if prior_only:
            moves = moves[:0]
        elif omit is not None:
            moves = moves.without(omit)
        self.tallied, self.width = moves.tally(size), 4 * size**2
        tallied = self.tallied
        self.fingerprint = np.hstack([tallied.count, tallied.origin, tallied.destination])
        if not (len(moves) or prior_only):
            raise InputError("There are no transitions: no series has two observed states.")
        refuse_impossible(self.settings, self.tallied, partial(prepared.place, prepared.rows))
        self.concentration, self.gapped = self.tallied.added_to(self.settings.concentration)
        if (needed := len(plan(self.gapped.gap))) * (size**3 + 1000) > MAX_WORK:
            raise InputError(
                f"These gaps need {needed:,} powers of a {size} x {size} matrix, which is past the "
                "limit. Use a longer step with round_times=True, or fewer states."
            )
        allowed = self.concentration > 0
        self.free = allowed & (allowed.sum(axis=1, keepdims=True) > 1)
        self._pilot = Pilot(self.concentration, self.free, self.gapped)
        plausible = (self.concentration >= _ALL_BUT_FORBIDDEN) | (allowed & ~self.free)
        moves = self.gapped
        # The moves that need a jump which the prior all but forbids.
        self.implausible = moves[~possible(plausible, moves.origin, moves.destination, moves.gap)]
        self.chains_stuck = bool(len(self.implausible))
        ends = ["from", "to"] if prepared.of_pairs else [self.settings.state]
        missing = int(prepared.rows[ends].isna().any(axis=1).sum())
        left_out = [f"Left out {missing} row(s) where the state is missing."] if missing else []
        self.notes = [] if prior_only else left_out + chain_notes(prepared, self.tallied)

    @cached_property
    def small(self) -> np.ndarray:
        """Which free cells are sampled in two parts. The posterior is the same either way.

        Two parts tame the long tail of a small concentration. Where the moves across gaps cut
        that tail off, the parts would only make a curved ridge.
        """
        return (self.concentration[self.free] < 1) & (self._log_variances > _WELL_KNOWN)

    @cached_property
    def _log_variances(self) -> np.ndarray:
        weights, information = self._mode
        if information is None or not len(self.gapped):
            return np.full(self.free.sum(), np.inf)
        return self._pilot.log_variances(weights, information)

    @cached_property
    def _mode(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self._pilot.mode()

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if len(self.gapped):
            return None
        repeated = np.broadcast_to(self.concentration, (*shape, *self.concentration.shape))
        return self._named(probabilities(log_gamma_draws(repeated, rng)))

    def stan_data(self) -> dict[str, Any]:
        parts, moves = plan(self.gapped.gap), self.gapped
        number = {power: place for place, power in enumerate([1, *parts], 1)}
        return {
            "K": len(self.free),
            "N_cells": self.free.sum(),
            "row_start": np.append(0, self.free.sum(axis=1).cumsum()),
            "cell_column": np.nonzero(self.free)[1] + 1,
            "concentration": self.concentration[self.free],
            "certain": 1.0 * ((self.concentration > 0) & ~self.free),
            "N_small": self.small.sum(),
            "small": np.flatnonzero(self.small) + 1,
            "N_products": len(parts),
            "left": [number[left] for left, _ in parts.values()],
            "right": [number[right] for _, right in parts.values()],
            "N": len(moves.gap),
            "move_power": [number[gap] for gap in moves.gap],
            "move_from": moves.origin + 1,
            "move_to": moves.destination + 1,
            "move_count": moves.count,
        }

    def start(self, chains: int, rng: np.random.Generator) -> Start:
        weights, information = self._mode
        # The variances of the logs of gamma and of exponential variables.
        shapes = np.maximum(np.exp(weights[self.free]), self.concentration[self.free] + self.small)
        variances = scipy.special.polygamma(1, np.append(shapes, np.ones(self.small.sum())))
        tuning = Tuning(150, 0.9 if self.small.any() else 0.8, learn_metric=False)
        covariance = variances
        if information is not None and len(variances) <= _MAX_DENSE:
            to_weights = np.eye(len(shapes))
            to_weights = np.hstack([to_weights, -to_weights[:, self.small]])
            precision = to_weights.T @ information @ to_weights + np.diag(1 / variances)
            covariance = np.linalg.inv(precision)
            covariance = (covariance + covariance.T) / 2
            # Under the default prior, a move that the gaps only hint at is present in some draws
            # and absent in others, which is wider and more sharply curved than the mode shows.
            hinted = len(shapes) + np.flatnonzero(self._log_variances[self.small] < _HINTED)
            if len(hinted) and not self.settings.prior_stated:
                covariance[hinted, hinted] += 3
                tuning = replace(tuning, adapt_delta=0.95)
        elif len(self.gapped):
            tuning = Tuning(400, tuning.adapt_delta)
        if self.chains_stuck:  # long trajectories would only delay the same verdict
            tuning = replace(tuning, max_treedepth=7)
        return Start(self._starts(weights, chains, rng), covariance, tuning)

    def _starts(self, weights: np.ndarray, chains: int, rng: np.random.Generator) -> list[Any]:
        """Give each chain its own paths through the gaps, so that rival paths show in R-hat."""
        weights = np.tile(weights, (chains, 1, 1))
        for _ in range(4):
            counts = imputed_counts(probabilities(weights), self.gapped, rng)
            weights = log_gamma_draws(self.concentration + counts * (self.concentration > 0), rng)
        totals = np.log(self.concentration.sum(axis=1, keepdims=True))
        starts = []
        for cells in (log_rows(weights) + totals)[:, self.free]:
            # Given a weight, its boosted gamma variable is larger by an exponential one.
            boosted = cells.copy()
            boost = rng.standard_exponential(self.small.sum())
            boosted[self.small] = np.log(np.exp(cells[self.small]) + boost)
            rise = np.maximum(boosted[self.small] - cells[self.small], 1e-6)
            exponential = rise * self.concentration[self.free][self.small]
            starts.append({"log_gamma": boosted, "log_exponential": np.log(exponential)})
        return starts

    def draws(self, variables: Variables, rng: np.random.Generator) -> Draws:
        logs = variables["log_transition"]
        weights = np.tile(np.where(self.concentration > 0, 0, -np.inf), (*logs.shape[:2], 1, 1))
        weights[..., self.free] = logs
        return self._named(probabilities(weights))

    def monitored(self, variables: Variables, draws: Draws) -> Draws:
        # In logs, because a tiny probability underflows and would seem never to move.
        names = np.array(self.settings.names)[self.free.ravel()].tolist()
        return Draws(dict(zip(names, np.moveaxis(variables["log_transition"], -1, 0), strict=True)))

    def prior_summary(self) -> pd.DataFrame:
        own, rest = marginal_shapes(self.settings.concentration)
        mean = own / (own + rest)
        columns = {"mean": mean, "sd": np.sqrt(mean * rest / (own + rest) / (own + rest + 1))}
        for name, probability in QUANTILES.items():
            quantile = scipy.special.betaincinv(own, rest, probability)
            columns[name] = np.where((own > 0) & (rest > 0), quantile, mean)
        return pd.DataFrame(columns, pd.Index(self.settings.names, name="parameter"))

    def faults(self, draws: Draws) -> list[str]:
        found, moves, states = step_faults(self.tallied), self.implausible, self.settings.states
        if len(moves):
            found.append(
                f"The move from {states[moves.origin[0]]!r} to {states[moves.destination[0]]!r} in "
                f"{moves.gap[0]} steps needs a jump that the prior all but forbids, and the chains "
                f"cannot pass between the paths that would explain it. {_FLOOR_ADVICE}"
            )
        return found

    def advice(self) -> list[str]:
        tiny = (self.concentration[self.free] < 0.05).any()
        if not (tiny and len(self.gapped)) or self.chains_stuck:
            return []
        if self.settings.prior_stated:
            return [f"Tiny concentrations can trap the chains. {_FLOOR_ADVICE}"]
        return [
            "With many states, the gaps leave it unclear which rare moves were made. List those "
            "that cannot happen in forbidden=, or merge rare states."
        ]

    def _named(self, matrices: np.ndarray) -> Draws:
        cells = np.moveaxis(matrices.reshape(*matrices.shape[:2], -1), -1, 0).copy()
        return Draws(dict(zip(self.settings.names, cells, strict=True)))


def chain_notes(prepared: ChainData, tallied: Moves) -> list[str]:
    """Return notes on the checks that cannot be made, and on the states that are never left."""
    states, notes = prepared.settings.states, list(prepared.unchecked)
    has_choice = prepared.settings.allowed.sum(axis=1) > 1
    for place in np.setdiff1d(np.flatnonzero(has_choice), tallied.origin):
        seen = "is never left" if place in tallied.destination else "is never seen"
        hidden = ", but for what the gaps may hide" if (tallied.gap > 1).any() else ""
        notes.append(f"State {states[place]!r} {seen}, so its row stays at the prior{hidden}.")
    moving = tallied[tallied.origin != tallied.destination]
    stuck = np.setdiff1d(tallied.origin, moving.origin)
    if len(stuck := stuck[has_choice[stuck]]):
        names = listing(states[place] for place in stuck)
        notes.append(f"No series ever leaves {names}. If none can, list it in absorbing=.")
    return notes


def step_faults(tallied: Moves) -> list[str]:
    """Return a sentence if the gaps cannot identify the matrix of one step."""
    if (common := np.gcd.reduce(tallied.gap)) <= 1:
        return []
    return [
        f"Every gap is a multiple of {common} steps, so the one-step matrix is not identified: "
        f"several give the same {common}-step matrix. Make step {common} times as long."
    ]
